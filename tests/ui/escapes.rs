//! An active value could come back unseen, which would make its derivative a silent zero.

use differentiate::differentiate;
use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Mutex;

static KEPT: Mutex<f64> = Mutex::new(0.0);

fn keep(x: f64) {
    *KEPT.lock().unwrap() = x;
}

fn kept() -> f64 {
    *KEPT.lock().unwrap()
}

#[differentiate]
fn through_a_cell(x: f64) -> f64 {
    let cell = Cell::new(0.0);
    cell.set(x);
    cell.get()
}

#[differentiate]
fn through_a_static(x: f64) -> f64 {
    *KEPT.lock().unwrap() = x;
    *KEPT.lock().unwrap()
}

#[differentiate]
fn through_two_calls(x: f64) -> f64 {
    keep(x);
    x * kept()
}

#[differentiate]
fn through_the_next_iteration(x: f64) -> f64 {
    let mut total = 0.0;
    for _ in 0..2 {
        total += kept();
        keep(x);
    }
    total
}

#[differentiate]
fn through_bits(x: f64) -> f64 {
    f64::from_bits(x.to_bits() & !1)
}

#[differentiate]
fn through_text(x: f64) -> f64 {
    format!("{x}").parse().unwrap()
}

#[differentiate]
fn through_a_map(x: f64) -> f64 {
    let mut map = HashMap::new();
    map.insert(0, x);
    map[&0]
}

#[differentiate(constant(scratch))]
fn through_a_constant_parameter(x: f64, scratch: &mut [f64]) -> f64 {
    scratch[0] = x;
    scratch[0]
}

fn main() {}
