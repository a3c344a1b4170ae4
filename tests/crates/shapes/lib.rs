//! One annotated item of each kind, under strict lints.

#![forbid(unsafe_code)]
#![deny(warnings, clippy::pedantic)]
#![allow(clippy::must_use_candidate)]

use ad::{differentiate, Differentiable};
use num_traits::Float;
use std::f64::consts::PI;
use std::ops::{Add, Mul};

pub type Scalar = f64;

const HALF: f64 = 0.5;
const NODE: f64 = PI * 0.183_776_298_473_930_7;
const NODES: [f64; 2] = [-NODE, NODE];

#[derive(Clone, Copy, Debug, PartialEq, Differentiable)]
#[differentiate(crate = ad)]
pub struct V2 {
    pub x: Scalar,
    pub y: Scalar,
}

#[differentiate(crate = ad)]
impl V2 {
    pub fn dot(self, other: Self) -> f64 {
        self.x * other.x + self.y * other.y
    }

    #[differentiate(gradient)]
    pub fn norm(&self) -> f64 {
        self.dot(*self).sqrt()
    }
}

#[differentiate(crate = ad)]
impl Add for V2 {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { x: self.x + other.x, y: self.y + other.y }
    }
}

#[differentiate(crate = ad)]
impl Mul<f64> for V2 {
    type Output = Self;

    fn mul(self, by: f64) -> Self {
        Self { x: self.x * by, y: self.y * by }
    }
}

/// Its fields are private.
#[derive(Clone, Debug, PartialEq, Differentiable)]
#[differentiate(crate = ad)]
pub struct Spring {
    k: f64,
    rest: V2,
    name: String,
}

#[differentiate(crate = ad)]
impl Spring {
    pub fn new(k: f64, rest: V2) -> Self {
        Self { k, rest, name: "spring".into() }
    }

    pub fn k(&self) -> f64 {
        self.k
    }

    pub fn stiffen(&mut self, by: f64) {
        self.k *= by;
    }
}

#[differentiate(crate = ad)]
pub trait Potential {
    fn at(&self, point: V2) -> f64;

    fn twice(&self, point: V2) -> f64 {
        2.0 * self.at(point)
    }
}

#[differentiate(crate = ad)]
impl Potential for Spring {
    fn at(&self, point: V2) -> f64 {
        let stretch = point + self.rest * -1.0;
        HALF * self.k * stretch.dot(stretch)
    }
}

#[differentiate(crate = ad)]
pub fn total<P: Potential>(potential: &P, points: &[V2]) -> f64 {
    points.iter().map(|&point| potential.at(point)).sum()
}

#[derive(Clone, Debug, PartialEq, Differentiable)]
#[differentiate(crate = ad)]
pub enum Shape {
    Disc(f64),
    Rectangle { sides: V2 },
}

#[differentiate(crate = ad)]
pub fn area(shape: &Shape) -> Scalar {
    match shape {
        Shape::Disc(radius) => PI * radius * radius,
        Shape::Rectangle { sides } => sides.x * sides.y,
    }
}

#[differentiate(crate = ad)]
pub fn softplus<T: Float>(x: T) -> T {
    x.exp().ln_1p()
}

/// Through the bits, which only its rule can follow.
#[differentiate(crate = ad, rule(tangent = squares_ahead, forward = squares_kept, backward = squares_back))]
pub fn squares(x: &[f64]) -> f64 {
    x.iter().map(|x| f64::from_bits((x * x).to_bits())).sum()
}

fn squares_ahead(x: &[f64], dx: &[f64]) -> (f64, f64) {
    (squares(x), x.iter().zip(dx).map(|(x, dx)| 2.0 * x * dx).sum())
}

fn squares_kept(x: &[f64]) -> (f64, Vec<f64>) {
    (squares(x), x.iter().map(|x| 2.0 * x).collect())
}

fn squares_back(slopes: &[f64], _: &[f64], dx: &mut [f64], seed: f64) {
    dx.iter_mut().zip(slopes).for_each(|(dx, slope)| *dx += slope * seed);
}

#[differentiate(crate = ad)]
pub fn midpoint(f: impl Fn(f64) -> f64, a: f64, b: f64) -> f64 {
    (b - a) * f(HALF * (a + b))
}

#[differentiate(crate = ad)]
pub fn gauss(f: impl Fn(f64) -> f64) -> f64 {
    NODES.iter().map(|&node| f(node)).sum()
}

#[derive(Clone, Copy)]
pub enum Unit {
    Celsius,
}

/// Derivatives cannot make one, which must not trouble a crate that does not ask them to.
#[derive(Clone, Differentiable)]
#[differentiate(crate = ad)]
pub struct Reading {
    pub value: f64,
    pub unit: Unit,
}

impl Drop for Reading {
    fn drop(&mut self) {}
}

#[differentiate(crate = ad)]
impl Reading {
    pub fn new(value: f64) -> Self {
        Self { value, unit: Unit::Celsius }
    }
}

macro_rules! power {
    ($name:ident, $exponent:expr) => {
        #[differentiate(crate = ad)]
        pub fn $name(x: f64) -> f64 {
            x.powi($exponent)
        }
    };
}

power!(square, 1 + 1);
power!(cube, 3);

macro_rules! unit {
    ($name:ident, $float:ty) => {
        #[derive(Clone, Copy, Differentiable)]
        #[differentiate(crate = ad)]
        pub struct $name(pub $float);

        #[differentiate(crate = ad)]
        impl $name {
            pub fn squared(self) -> $float {
                self.0 * self.0
            }
        }
    };
}

unit!(Metres, f64);
unit!(Seconds, f64);
