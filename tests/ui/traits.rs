//! Values that are only known by their trait.

use differentiate::differentiate;

#[differentiate]
trait Model {
    fn at(&self, x: f64) -> f64;
    fn scaled<const N: usize>(&self, x: f64) -> f64
    where
        Self: Sized;
}

#[differentiate(gradient)]
fn owned_shadow(model: &dyn Model, x: f64) -> f64 {
    model.at(x)
}

#[differentiate(check)]
fn boxed(models: &[Box<dyn Model>], x: f64) -> f64 {
    models[0].at(x)
}

#[differentiate]
fn borrowed(models: &[&dyn Model], x: f64) -> f64 {
    models[0].at(x)
}

#[differentiate(hvp, wrt(x))]
fn second_order(model: &dyn Model, x: f64) -> f64 {
    model.at(x)
}

#[differentiate(wrt(x))]
fn generic_method<M: Model>(model: &M, x: f64) -> f64 {
    model.scaled::<2>(x)
}

#[differentiate]
fn cloned<M: Model + Clone>(model: &M, x: f64) -> f64 {
    model.clone().at(x)
}

#[differentiate]
fn moved<M: Model>(mut model: Box<M>, x: f64) -> f64 {
    let inside = *model;
    inside.at(x)
}

fn main() {}
