use crate::server::openapi::Route;

pub fn routes() -> Vec<Route> {
    Vec::new()
}
