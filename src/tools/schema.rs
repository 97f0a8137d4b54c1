//! A tool's JSON Schema, from its argument type.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

pub fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.meta_schema = None;
        settings.inline_subschemas = true;
    });
    settings
        .with_transform(RecursiveTransform(simplify))
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

/// Every request pays for each keyword, and some providers refuse a list of types.
fn simplify(schema: &mut Schema) {
    for keyword in ["title", "format", "minimum", "default"] {
        schema.remove(keyword);
    }
    if let Some(Value::Array(types)) = schema.get("type")
        && let Some(kind) = types.iter().find(|kind| *kind != "null").cloned()
    {
        schema.insert("type".into(), kind);
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_schema_holds_only_what_the_model_needs() {
        #[derive(JsonSchema)]
        #[expect(dead_code, reason = "only its schema is used")]
        struct Args {
            title: String,
            /// From 1
            line: Option<u32>,
            side: Option<Side>,
        }
        #[derive(JsonSchema)]
        #[expect(dead_code, reason = "only its schema is used")]
        enum Side {
            Left,
            Right,
        }
        let properties = json!({
            "title": {"type": "string"},
            "line": {"type": "integer", "description": "From 1"},
            "side": {"type": "string", "enum": ["Left", "Right"]},
        });
        assert_eq!(of::<Args>(), json!({"type": "object", "properties": properties, "required": ["title"]}));
    }
}
