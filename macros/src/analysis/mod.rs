//! Analyses. Each reads a function and returns a side table.

pub mod activity;
pub mod bounds;
pub mod contact;
pub mod dependence;
pub mod effects;
pub mod evolution;
pub mod flow;
pub mod liveness;
pub mod polynomial;
pub mod recorded;
pub mod refusal;
pub mod scratch;
