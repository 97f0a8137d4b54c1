//! Fits a call's arguments to the tool's JSON Schema, without guessing and without dropping any.

use anyhow::{Result, anyhow, bail, ensure};
use regex::Regex;
use serde_json::{Map, Value};

use crate::words;

/// A schema from an MCP server may refer to itself. Past these limits a value is passed on as it is.
const MAX_DEPTH: usize = 48;
const MAX_STEPS: usize = 100_000;

/// A float above this may have been rounded.
const LARGEST_EXACT: f64 = (1u64 << 53) as f64;

/// Converts values that have one reading as the schema's type, and removes nulls that stand for "absent".
///
/// Refuses a value of the wrong type or outside an `enum`, and a name that an object with
/// `additionalProperties: false` lacks. All other keywords are left to the tool.
pub fn conform(schema: &Value, arguments: Value) -> Result<Value> {
    let Some(object @ Value::Object(_)) = decoded(arguments) else {
        bail!("Bad arguments: they must be a JSON object.")
    };
    let mut walk = Walk { root: schema, steps_left: MAX_STEPS };
    walk.value(schema, object, "", 0).map_err(|error| anyhow!("Bad arguments: {error}"))
}

/// The schema with `additionalProperties: false` on each object that lists its properties and does not say.
pub fn closed(mut schema: Value) -> Value {
    let Some(keywords) = schema.as_object_mut() else { return schema };
    if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
        properties.values_mut().for_each(|property| *property = closed(property.take()));
        keywords.entry("additionalProperties").or_insert(false.into());
    }
    if let Some(items) = keywords.get_mut("items") {
        *items = closed(items.take());
    }
    for keyword in ["anyOf", "oneOf"] {
        let branches = keywords.get_mut(keyword).and_then(Value::as_array_mut).into_iter().flatten();
        branches.for_each(|branch| *branch = closed(branch.take()));
    }
    schema
}

/// Gives each argument that came under an alias its real name.
pub fn unalias(aliases: &[(&str, &str)], arguments: Value) -> Result<Value> {
    let Some(Value::Object(mut object)) = decoded(arguments) else {
        bail!("Bad arguments: they must be a JSON object.")
    };
    for (alias, name) in aliases {
        let Some(value) = object.remove(*alias).filter(|value| !value.is_null()) else { continue };
        let agrees = object.get(*name).is_none_or(|other| other.is_null() || *other == value);
        ensure!(agrees, "Bad arguments: `{alias}` is another name for `{name}`. Give only `{name}`.");
        object.insert((*name).into(), value);
    }
    Ok(Value::Object(object))
}

/// Undoes JSON encoding, however often it was applied.
fn decoded(mut value: Value) -> Option<Value> {
    while let Value::String(text) = &value {
        value = serde_json::from_str(text).ok()?;
    }
    Some(value)
}

struct Walk<'a> {
    root: &'a Value,
    steps_left: usize,
}

impl Walk<'_> {
    fn value(&mut self, schema: &Value, mut value: Value, path: &str, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH || self.steps_left == 0 || (value.is_null() && schema["nullable"] == true) {
            return Ok(value);
        }
        self.steps_left -= 1;
        let depth = depth + 1;
        let root = self.root;
        let referred = schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
        for part in referred.into_iter().chain(list(&schema["allOf"])) {
            value = self.value(part, value, path, depth)?;
        }
        value = typed(schema, value, path)?;
        check_enum(schema, &value, path)?;
        for keyword in ["anyOf", "oneOf"] {
            value = self.one_of(list(&schema[keyword]), value, path, depth)?;
        }
        match value {
            Value::Object(object) => self.object(schema, object, path, depth),
            Value::Array(items) => self.array(schema, items, path, depth),
            other => Ok(other),
        }
    }

    /// Converts only if the value fits no branch as it is, and all branches that can take it agree.
    fn one_of(&mut self, branches: &[Value], value: Value, path: &str, depth: usize) -> Result<Value> {
        let mut readings = Vec::new();
        let mut errors = Vec::new();
        for branch in branches {
            match self.value(branch, value.clone(), path, depth) {
                Ok(reading) if reading == value => return Ok(value),
                Ok(reading) => readings.push(reading),
                Err(error) => errors.push(error.to_string()),
            }
        }
        readings.dedup();
        match readings.len() {
            0 if !errors.is_empty() => bail!("{}", words::clip(&errors.join(" Or: "), 1000)),
            1 => Ok(readings.remove(0)),
            _ => Ok(value),
        }
    }

    fn object(
        &mut self,
        schema: &Value,
        object: Map<String, Value>,
        path: &str,
        depth: usize,
    ) -> Result<Value> {
        let mut fitted = Map::new();
        let mut unknown = Vec::new();
        for (name, value) in object {
            let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
            let property = property(schema, &name);
            if *property == false {
                if !value.is_null() {
                    unknown.push(path);
                }
                continue;
            }
            let is_optional = !list(&schema["required"]).iter().any(|required| *required == name);
            // Some models fill in every argument, with a null or a blank for those they do not mean.
            let may_be_absent = is_optional && (value.is_null() || value == "");
            match self.value(property, value, &path, depth) {
                Ok(value) => _ = fitted.insert(name, value),
                Err(_) if may_be_absent => {}
                Err(error) => return Err(error),
            }
        }
        ensure!(unknown.is_empty(), refusal(schema, &unknown, path));
        Ok(Value::Object(fitted))
    }

    fn array(&mut self, schema: &Value, items: Vec<Value>, path: &str, depth: usize) -> Result<Value> {
        // Older drafts write a tuple as a list under `items`.
        let tuple = list(schema.get("prefixItems").unwrap_or(&schema["items"]));
        let fit = |(at, item)| {
            let schema: &Value = tuple.get(at).unwrap_or(&schema["items"]);
            self.value(schema, item, &format!("{path}[{at}]"), depth)
        };
        items.into_iter().enumerate().map(fit).collect()
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// `false` for a name that the object may not have, and null for one that may hold anything.
fn property<'a>(schema: &'a Value, name: &str) -> &'a Value {
    if let Some(listed) = schema["properties"].get(name) {
        return listed;
    }
    for (pattern, property) in schema["patternProperties"].as_object().into_iter().flatten() {
        match Regex::new(pattern) {
            Ok(pattern) if pattern.is_match(name) => return property,
            Ok(_) => {}
            // The server's dialect may have what this one lacks.
            Err(_) => return &Value::Null,
        }
    }
    &schema["additionalProperties"]
}

fn refusal(schema: &Value, unknown: &[String], path: &str) -> String {
    let unknown = unknown.iter().take(10).map(|name| format!("`{}`", words::clip(name, 80)));
    let unknown = unknown.collect::<Vec<_>>().join(" or ");
    let known = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
    let known = known.collect::<Vec<_>>().join(", ");
    let known = if known.is_empty() { "no arguments" } else { &known };
    let owner = if path.is_empty() { "This tool".into() } else { format!("`{path}`") };
    format!("there is no argument {unknown}, so nothing was run. {owner} takes: {known}.")
}

fn check_enum(schema: &Value, value: &Value, path: &str) -> Result<()> {
    let allowed = schema.get("const").map_or_else(|| list(&schema["enum"]), std::slice::from_ref);
    // Numbers are left to the tool, because 1 and 1.0 do not compare as equal here.
    if allowed.is_empty() || allowed.contains(value) || !(value.is_string() || value.is_null()) {
        return Ok(());
    }
    let allowed: Vec<_> = allowed.iter().map(Value::to_string).collect();
    bail!("`{path}` must be one of {}.", words::clip(&allowed.join(", "), 500))
}

fn typed(schema: &Value, value: Value, path: &str) -> Result<Value> {
    let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let types: Vec<_> = types.iter().filter_map(Value::as_str).collect();
    if types.is_empty() || types.iter().any(|kind| is_a(kind, &value)) {
        return Ok(value);
    }
    match types.iter().find_map(|kind| convert(kind, &value)) {
        Some(converted) => Ok(converted),
        None => bail!(
            "`{path}` must be of type {}, and {} is not.",
            types.join(" or "),
            words::clip(&value.to_string(), 60)
        ),
    }
}

fn is_a(kind: &str, value: &Value) -> bool {
    match kind {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "string" => value.is_string(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => true,
    }
}

fn convert(kind: &str, value: &Value) -> Option<Value> {
    match (kind, value) {
        ("boolean", Value::String(text)) => text.trim().to_lowercase().parse().ok().map(Value::Bool),
        ("integer" | "number" | "array" | "object", Value::String(_)) => {
            let inner = decoded(value.clone())?;
            if is_a(kind, &inner) { Some(inner) } else { convert(kind, &inner) }
        }
        ("integer", Value::Number(number)) => {
            let whole =
                number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < LARGEST_EXACT)?;
            Some((whole as i64).into())
        }
        // Not a float: 1.10 has become 1.1 by now.
        ("string", Value::Number(number)) if !number.is_f64() => Some(number.to_string().into()),
        ("string", Value::Bool(flag)) => Some(flag.to_string().into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fit(property: Value, value: Value) -> Option<Value> {
        let schema = json!({
            "properties": {"x": property},
            "required": ["x"],
            "$defs": {"count": {"type": "integer"}},
        });
        conform(&schema, json!({"x": value})).ok().map(|mut fitted| fitted["x"].take())
    }

    #[test]
    fn a_value_with_one_reading_is_converted_and_any_other_is_refused() {
        for (kind, sent, wanted) in [
            ("integer", json!(" 30"), Some(json!(30))),
            ("integer", json!(30.0), Some(json!(30))),
            ("integer", json!("30.0"), Some(json!(30))),
            ("integer", json!(30.5), None),
            ("integer", json!(1e30), None),
            ("integer", json!("010"), None),
            ("integer", json!(true), None),
            ("number", json!("0.5"), Some(json!(0.5))),
            ("number", json!("30s"), None),
            ("boolean", json!("False"), Some(json!(false))),
            ("boolean", json!("no"), None),
            ("boolean", json!(1), None),
            ("string", json!(30), Some(json!("30"))),
            ("string", json!(1.10), None),
            ("string", json!("[1]"), Some(json!("[1]"))),
            ("string", json!({"a": 1}), None),
            ("string", json!(null), None),
            ("array", json!("[1]"), Some(json!([1]))),
            ("array", json!("a, b"), None),
            ("object", json!("{\"a\": 1}"), Some(json!({"a": 1}))),
        ] {
            assert_eq!(fit(json!({"type": kind}), sent.clone()), wanted, "{sent} as {kind}");
        }
    }

    #[test]
    fn references_choices_and_items_are_followed() {
        let count = json!({"$ref": "#/$defs/count"});
        assert_eq!(fit(json!({"anyOf": [count, {"type": "null"}]}), json!("3")), Some(json!(3)));
        assert_eq!(fit(json!({"anyOf": [count, {"type": "string"}]}), json!("3")), Some(json!("3")));
        assert_eq!(fit(json!({"oneOf": [count, {"const": "all"}]}), json!("3")), Some(json!(3)));
        assert_eq!(fit(json!({"oneOf": [count, {"const": "all"}]}), json!("some")), None);
        assert_eq!(fit(json!({"type": ["integer", "string"]}), json!("3")), Some(json!("3")));
        assert_eq!(fit(json!({"type": "array", "items": count}), json!("[\"3\"]")), Some(json!([3])));
        assert_eq!(fit(json!({"prefixItems": [count]}), json!(["3", "4"])), Some(json!([3, "4"])));
    }

    #[test]
    fn a_schema_that_refers_to_itself_ends() {
        let schema = json!({"allOf": [{"$ref": "#"}, {"$ref": "#"}]});
        assert_eq!(conform(&schema, json!({"a": 1})).unwrap(), json!({"a": 1}));
    }

    #[test]
    fn a_null_is_absent_unless_the_schema_gives_it_a_meaning() {
        let schema = json!({"properties": {"a": {"type": "integer"}, "b": {"type": ["string", "null"]}}});
        assert_eq!(conform(&schema, json!({"a": null, "b": null})).unwrap(), json!({"b": null}));
        assert_eq!(conform(&closed(schema), json!({"a": "", "b": "", "c": null})).unwrap(), json!({"b": ""}));
    }

    #[test]
    fn an_unknown_name_is_passed_on_or_refused() {
        let schema = json!({"properties": {"edits": {"items": {"properties": {"old": {}, "new": {}}}}}});
        let arguments = json!({"edits": [{"old": "a", "regex": true}]});
        assert_eq!(conform(&schema, arguments.clone()).unwrap(), arguments);
        let error = conform(&closed(schema), arguments).unwrap_err().to_string();
        assert!(["`edits[0].regex`", "old", "new"].iter().all(|part| error.contains(part)), "{error}");

        let schema =
            json!({"patternProperties": {"^x-": {"type": "integer"}}, "additionalProperties": false});
        assert_eq!(conform(&schema, json!({"x-a": "1"})).unwrap(), json!({"x-a": 1}));
        assert!(conform(&schema, json!({"y": 1})).is_err());
    }

    #[test]
    fn arguments_that_were_encoded_twice_are_decoded() {
        assert_eq!(conform(&json!({}), json!("{\"a\": 1}")).unwrap(), json!({"a": 1}));
        assert!(conform(&json!({}), json!("[1]")).is_err());
    }

    #[test]
    fn an_alias_may_not_contradict_the_real_name() {
        let aliases = [("old_text", "old")];
        assert_eq!(unalias(&aliases, json!({"old_text": "a", "old": null})).unwrap(), json!({"old": "a"}));
        assert!(unalias(&aliases, json!({"old_text": "a", "old": "b"})).is_err());
    }
}
