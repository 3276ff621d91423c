//! From "play" to a relayed match, over HTTP. openapi.yaml describes the routes.

pub mod provider;
