//! Constructs that few programs have.

use differentiate::{Differentiable, differentiate};
use std::collections::VecDeque;

#[derive(Clone, Copy, Default, Differentiable)]
struct Body {
    mass: f64,
    #[differentiate(skip)]
    drag: f64,
}

impl Body {
    fn of(mass: f64) -> Self {
        Self { mass, drag: 0.0 }
    }
}

impl std::iter::Sum for Body {
    fn sum<I: Iterator<Item = Self>>(bodies: I) -> Self {
        Self::of(bodies.map(|body| body.mass).sum())
    }
}

impl std::ops::Neg for Body {
    type Output = Self;

    fn neg(self) -> Self {
        Self::of(-self.mass)
    }
}

#[differentiate]
fn skipped_field(body: &mut Body, x: f64) {
    body.drag = x;
}

#[differentiate]
fn associated(x: f64) -> f64 {
    Body::of(x).mass
}

#[differentiate]
fn plain_sum(bodies: &[Body]) -> f64 {
    bodies.iter().copied().sum::<Body>().mass
}

#[differentiate]
fn plain_operator(body: Body) -> f64 {
    (-body).mass
}

#[differentiate]
fn boxed_slice(x: f64) -> f64 {
    let row: Box<[f64]> = Box::new([x]);
    row[0]
}

#[differentiate]
fn next_of_filtered(x: &[f64]) -> f64 {
    let mut positive = x.iter().filter(|a| **a > 0.0);
    positive.next().unwrap() * positive.next().unwrap()
}

fn count(items: impl Iterator) -> usize {
    items.count()
}

#[differentiate]
fn lent_iterator(x: &[f64]) -> f64 {
    let mut items = x.iter().copied();
    let first = items.next().unwrap();
    first * count(items) as f64
}

fn apply(mut function: impl FnMut(f64) -> f64) -> usize {
    function(0.0) as usize
}

#[differentiate]
fn late_declaration(x: f64) -> f64 {
    let [a, b]: [f64; 2];
    (a, b) = (x, x);
    a * b
}

#[differentiate]
fn rest_in_assignment(x: f64) -> f64 {
    let a;
    (a, ..) = (x, x, x);
    a
}

#[differentiate]
fn question_in_closure(x: &[f64], text: &str) -> f64 {
    let parse = || {
        let n: usize = text.parse()?;
        Ok::<f64, std::num::ParseIntError>(x[n])
    };
    parse().unwrap()
}

#[differentiate]
fn fold_to_flow(x: &[f64]) -> f64 {
    x.iter()
        .try_fold(0.0, |sum, x| std::ops::ControlFlow::<(), f64>::Continue(sum + x))
        .continue_value()
        .unwrap()
}

#[differentiate]
fn vector_dereference(x: Vec<f64>) -> f64 {
    (*x)[0]
}

fn reset(pair: &mut (f64, f64)) {
    pair.0 = 0.0;
}

#[differentiate]
fn changed_tuple(x: f64) -> f64 {
    let mut pair = (x, x);
    reset(&mut pair);
    pair.1
}

#[derive(Differentiable)]
enum Shape {
    Dot,
    Ball(f64),
}

use Shape::Ball as Sphere;

#[differentiate]
fn renamed_variant(shape: &Shape) -> f64 {
    if let Sphere(radius) = shape { *radius } else { 0.0 }
}

#[differentiate]
fn swapped_unseen(x: f64, queue: &mut VecDeque<usize>) -> f64 {
    let mut pair = (x, VecDeque::new());
    std::mem::swap(&mut pair.1, queue);
    pair.0
}

struct Bare {
    mass: f64,
}

#[differentiate]
fn changed_struct(x: f64) -> f64 {
    let mut bare = Bare { mass: x };
    std::hint::black_box(&mut bare);
    bare.mass
}

#[derive(Clone, Differentiable)]
struct Chain {
    value: f64,
    rest: Vec<Chain>,
}

#[differentiate]
fn copied_chain(chain: &Chain) -> Chain {
    chain.clone()
}

#[differentiate]
fn shared_closure(x: f64) -> f64 {
    let mut total = x;
    let mut add = move |t: f64| {
        total += t;
        total
    };
    add(x) * apply(add) as f64
}

#[differentiate]
fn redirected(x: &[f64]) -> f64 {
    let mut rest = x;
    apply(|t| {
        rest = &rest[1..];
        t
    });
    rest[0]
}

#[differentiate]
fn in_step(x: &[f64]) -> f64 {
    let positive = || x.iter().filter(|a| **a > 0.0);
    itertools::izip!(positive(), positive()).map(|(a, b)| a * b).sum()
}

#[differentiate]
fn search(x: &[f64], names: &[String]) -> f64 {
    let named = |i: usize| -> (f64, String) { (x[i], names[i].clone()) };
    (0..x.len()).map(named).find(|pair| pair.0 > 0.0).unwrap().0
}

#[differentiate]
#[path = "accepted/unused_derivatives.rs"]
mod in_a_file;

fn main() {}
