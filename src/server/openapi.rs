//! A route's handler together with its description, and `/openapi.json` made of those.

use std::sync::Arc;

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodRouter, get, post};
use schemars::generate::SchemaSettings;
use schemars::transform::RemoveRefSiblings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::Server;
use super::wire::Problem;

type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

pub struct Route {
    pub path: &'static str,
    pub handler: MethodRouter<Arc<Server>>,
    /// It needs no token.
    pub is_public: bool,
    /// Its handler checks a signature, which no web page can make, so any host and origin will do.
    pub is_signed: bool,
    method: Method,
    summary: &'static str,
    query: Option<SchemaOf>,
    body: Option<SchemaOf>,
    statuses: &'static [u16],
    answer: Answer,
}

enum Answer {
    Text,
    Bytes,
    Json(SchemaOf),
    JsonOrMarkdown(SchemaOf),
    Events(SchemaOf),
    /// By its content type.
    File(&'static str),
}

impl Route {
    pub fn get<T: 'static>(
        path: &'static str,
        handler: impl Handler<T, Arc<Server>>,
        summary: &'static str,
    ) -> Route {
        Route::new(Method::GET, path, get(handler), summary)
    }

    pub fn post<T: 'static>(
        path: &'static str,
        handler: impl Handler<T, Arc<Server>>,
        summary: &'static str,
    ) -> Route {
        Route::new(Method::POST, path, post(handler), summary)
    }

    fn new(
        method: Method,
        path: &'static str,
        handler: MethodRouter<Arc<Server>>,
        summary: &'static str,
    ) -> Route {
        let (query, body) = Default::default();
        Route {
            path,
            handler,
            is_public: false,
            is_signed: false,
            method,
            summary,
            query,
            body,
            statuses: &[200],
            answer: Answer::Text,
        }
    }

    pub fn public(self) -> Route {
        Route { is_public: true, ..self }
    }

    pub fn signed(self) -> Route {
        Route { is_signed: true, ..self.public() }
    }

    /// Each field of `T` is a parameter.
    pub fn query<T: JsonSchema>(self) -> Route {
        Route { query: Some(T::json_schema), ..self }
    }

    pub fn takes<T: JsonSchema>(self) -> Route {
        Route { body: Some(SchemaGenerator::subschema_for::<T>), ..self }
    }

    /// Those of a success.
    pub fn statuses(self, statuses: &'static [u16]) -> Route {
        Route { statuses, ..self }
    }

    pub fn gives<T: JsonSchema>(self) -> Route {
        Route { answer: Answer::Json(SchemaGenerator::subschema_for::<T>), ..self }
    }

    /// Of any content type.
    pub fn gives_bytes(self) -> Route {
        Route { answer: Answer::Bytes, ..self }
    }

    /// The request says which.
    pub fn gives_markdown_or<T: JsonSchema>(self) -> Route {
        Route { answer: Answer::JsonOrMarkdown(SchemaGenerator::subschema_for::<T>), ..self }
    }

    /// Server-sent events, each with a `T` as its data.
    pub fn streams<T: JsonSchema>(self) -> Route {
        Route { answer: Answer::Events(SchemaGenerator::subschema_for::<T>), ..self }
    }

    /// A file of this content type, or 304 for a request that names its `ETag`.
    pub fn serves(self, content_type: &'static str) -> Route {
        Route { answer: Answer::File(content_type), ..self }
    }

    fn describe(&self, schemas: &mut SchemaGenerator) -> Value {
        let content = match self.answer {
            Answer::Text => json!({ "text/plain": { "schema": { "type": "string" } } }),
            Answer::Bytes => json!({ "*/*": {} }),
            Answer::File(content_type) => json!({ content_type: {} }),
            Answer::Json(schema) => as_json(schema(schemas)),
            Answer::JsonOrMarkdown(schema) => json!({
                "application/json": { "schema": schema(schemas) },
                "text/markdown": { "schema": { "type": "string" } },
            }),
            Answer::Events(schema) => {
                let data = json!({ "type": "string", "contentMediaType": "application/json", "contentSchema": schema(schemas) });
                json!({ "text/event-stream": { "schema": { "type": "object", "properties": { "data": data } } } })
            }
        };
        let mut operation = json!({
            "summary": self.summary,
            "parameters": self.parameters(schemas),
            "responses": {
                "default": { "description": "Refused or failed", "content": as_json(schemas.subschema_for::<Problem>()) },
            },
        });
        for status in self.statuses {
            operation["responses"][status.to_string()] = json!({ "description": "Done", "content": content });
        }
        if let Answer::File(_) = self.answer {
            operation["responses"]["304"] = json!({ "description": "Unchanged" });
        }
        if let Some(body) = self.body {
            operation["requestBody"] = json!({ "required": true, "content": as_json(body(schemas)) });
        }
        if self.is_public {
            operation["security"] = json!([]);
        }
        operation
    }

    fn parameters(&self, schemas: &mut SchemaGenerator) -> Vec<Value> {
        let in_path = self.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let in_path = in_path.map(|name| {
            let schema = match name {
                "id" => i64::json_schema(schemas),
                "link" => u64::json_schema(schemas),
                _ => String::json_schema(schemas),
            };
            json!({ "name": name, "in": "path", "required": true, "schema": schema })
        });
        let in_path: Vec<_> = in_path.collect();
        let query = self.query.map(|schema| schema(schemas).to_value()).unwrap_or_default();
        let in_query = query["properties"].as_object().into_iter().flatten().map(|(name, schema)| {
            let is_required = query["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
            json!({ "name": name, "in": "query", "required": is_required, "schema": schema })
        });
        in_path.into_iter().chain(in_query).collect()
    }
}

fn as_json(schema: Schema) -> Value {
    json!({ "application/json": { "schema": schema } })
}

pub fn document(routes: &[Route]) -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|it| it.definitions_path = "/components/schemas".into())
        // Generators of code ignore what stands beside a `$ref`, such as an event's `type`.
        .with_transform(RemoveRefSiblings::default());
    let (mut schemas, mut paths) = (settings.into_generator(), Map::new());
    for route in routes {
        paths.entry(route.path).or_insert(json!({}))[route.method.as_str().to_lowercase()] =
            route.describe(&mut schemas);
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Baton", "version": env!("CARGO_PKG_VERSION") },
        "paths": paths,
        "security": [{ "token": [] }, { "browserCookie": [], "browserKey": [] }],
        "components": {
            "schemas": schemas.take_definitions(true),
            "securitySchemes": {
                "token": { "type": "http", "scheme": "bearer" },
                "browserCookie": {
                    "type": "apiKey", "in": "cookie", "name": "baton-ID",
                    "description": "Set by `POST /v1/sign-in`. ID differs between servers. It passes only with the key.",
                },
                "browserKey": {
                    "type": "apiKey", "in": "header", "name": "Baton-Key",
                    "description": "The answer of `POST /v1/sign-in`. It passes only with the cookie.",
                },
            },
        },
    })
}
