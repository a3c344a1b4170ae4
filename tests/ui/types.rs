//! Structs, enums and traits that derivatives cannot follow.

use differentiate::{Differentiable, differentiate};
use std::collections::HashMap;

pub struct Plain {
    k: f64,
}

impl Plain {
    fn scale(&self, x: f64) -> f64 {
        self.k * x
    }
}

#[differentiate]
pub fn without_the_derive(plain: &Plain, x: f64) -> f64 {
    plain.k * x
}

#[differentiate(wrt(x))]
pub fn plain_method(plain: &Plain, x: f64) -> f64 {
    plain.scale(x)
}

#[derive(Differentiable)]
pub struct Borrows<'a> {
    data: &'a [f64],
}

#[derive(Differentiable)]
pub struct Hides {
    table: HashMap<u32, f64>,
}

#[derive(Differentiable)]
pub struct Misspelt {
    #[differentiate(skipped)]
    k: f64,
}

#[derive(Differentiable)]
pub enum Empty {}

#[derive(Differentiable)]
pub enum Tree {
    Leaf(f64),
    Pair(Box<Tree>, Box<Tree>),
}

#[differentiate]
pub fn total(tree: &Tree) -> f64 {
    match tree {
        Tree::Leaf(x) => *x,
        Tree::Pair(left, right) => total(left) + total(right),
    }
}

#[differentiate]
pub fn borrowed_result(x: &[f64]) -> &f64 {
    &x[0]
}

#[differentiate]
pub trait Model {
    fn step(&mut self, x: f64);
}

#[differentiate]
pub fn writes_through_a_trait<M: Model>(model: &mut M, x: f64) {
    model.step(x);
}

#[differentiate]
pub struct NotAFunction;

#[differentiate]
pub fn sorted_references(x: &[f64]) -> f64 {
    let mut items: Vec<&f64> = x.iter().collect();
    items.sort_by(|a, b| a.total_cmp(b));
    *items[0]
}

#[derive(Differentiable)]
pub struct Cached(f64);

impl Clone for Cached {
    fn clone(&self) -> Self {
        Self(0.0)
    }
}

#[differentiate]
pub fn own_clone(cached: &Cached) -> f64 {
    cached.clone().0
}

fn main() {}
