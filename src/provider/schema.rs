//! A tool's JSON Schema, reduced to the keywords that every provider takes.

use serde_json::{Map, Value, json};

use super::draft::items;

/// References may form cycles, so their expansion has to end somewhere.
const MAX_DEPTH: u32 = 8;
const MAX_NODES: u32 = 500;

/// The result may allow arguments that the original does not. The tool still checks them.
pub fn plain(schema: &Value) -> Value {
    let mut plain = Reducer { root: schema, nodes: 0 }.reduce(schema, 0);
    plain.remove("enum");
    plain.insert("type".into(), "object".into());
    plain.entry("properties").or_insert(json!({}));
    plain.into()
}

struct Reducer<'a> {
    root: &'a Value,
    nodes: u32,
}

impl Reducer<'_> {
    fn reduce(&mut self, schema: &Value, depth: u32) -> Map<String, Value> {
        self.nodes += 1;
        let mut plain = own_keywords(schema);
        if depth < MAX_DEPTH && self.nodes < MAX_NODES {
            if let Some(properties) = schema["properties"].as_object() {
                let reduce =
                    |(name, inner): (&String, _)| (name.clone(), self.reduce(inner, depth + 1).into());
                plain.insert("properties".into(), Value::Object(properties.iter().map(reduce).collect()));
            }
            if schema["items"].is_object() {
                plain.insert("items".into(), self.reduce(&schema["items"], depth + 1).into());
            }
            let referred = schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?));
            for part in referred.into_iter().chain(items(&schema["allOf"])) {
                merge(&mut plain, self.reduce(part, depth + 1));
            }
            let choices = items(&schema["anyOf"]).iter().chain(items(&schema["oneOf"]));
            for choice in choices.filter(|choice| choice["type"] != "null") {
                let mut choice = self.reduce(choice, depth + 1);
                // What one choice demands, another may not.
                choice.retain(|keyword, _| keyword != "required" && keyword != "enum");
                merge(&mut plain, choice);
            }
        }
        complete(plain)
    }
}

fn own_keywords(schema: &Value) -> Map<String, Value> {
    let kinds = items(&schema["type"]).iter().chain([&schema["type"]]);
    let kind = kinds.filter(|kind| kind.is_string()).find(|kind| *kind != "null");
    let are_strings = |values: &&Value| values.is_array() && items(values).iter().all(Value::is_string);
    let keywords = [
        ("type", kind),
        ("description", schema.get("description").filter(|text| text.is_string())),
        ("enum", schema.get("enum").filter(are_strings)),
        ("required", schema.get("required").filter(are_strings)),
    ];
    keywords.into_iter().filter_map(|(keyword, value)| Some((keyword.into(), value?.clone()))).collect()
}

/// What `into` has already stays.
fn merge(into: &mut Map<String, Value>, from: Map<String, Value>) {
    if into.get("type").zip(from.get("type")).is_some_and(|(own, other)| own != other) {
        return;
    }
    for (keyword, value) in from {
        match (into.get_mut(&keyword), value) {
            (Some(Value::Object(own)), Value::Object(more)) if keyword == "properties" => {
                for (name, schema) in more {
                    own.entry(name).or_insert(schema);
                }
            }
            (Some(_), _) => {}
            (None, value) => drop(into.insert(keyword, value)),
        }
    }
}

/// Some providers refuse an array without `items`, and a required property that is not described.
fn complete(mut plain: Map<String, Value>) -> Map<String, Value> {
    if plain.get("type").is_some_and(|kind| kind == "array") {
        plain.entry("items").or_insert(json!({}));
    }
    let properties = plain.get("properties").cloned().unwrap_or_default();
    if let Some(Value::Array(required)) = plain.get_mut("required") {
        required.retain(|name| name.as_str().is_some_and(|name| properties.get(name).is_some()));
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choices_and_references_become_plain_properties() {
        let schema = json!({
            "$defs": {"tag": {"type": "string", "enum": ["a", "b"], "format": "x"}},
            "oneOf": [
                {"properties": {"id": {"type": ["null", "integer"], "minimum": 1}}, "required": ["id"]},
                {"properties": {"tags": {"type": "array", "items": {"$ref": "#/$defs/tag"}}, "rest": {"type": "array"}}},
            ],
        });
        let properties = json!({
            "id": {"type": "integer"},
            "tags": {"type": "array", "items": {"type": "string", "enum": ["a", "b"]}},
            "rest": {"type": "array", "items": {}},
        });
        assert_eq!(plain(&schema), json!({"type": "object", "properties": properties}));
    }

    #[test]
    fn a_cycle_of_references_ends_and_a_plain_schema_stays() {
        let properties: Map<_, _> = (0..40).map(|n| (n.to_string(), json!({"$ref": "#"}))).collect();
        assert!(plain(&json!({"properties": properties})).to_string().len() < 40_000);
        let usual = json!({"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]});
        assert_eq!(plain(&usual), usual);
    }
}
