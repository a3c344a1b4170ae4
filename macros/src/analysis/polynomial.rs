//! Polynomials in integer values, with rational coefficients. A chain of recurrences is one of these in a loop's counter.

use crate::ir::Value;
use std::collections::BTreeMap;
use std::ops::{Add, Mul, Neg, Sub};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Polynomial {
    /// The numerator of the coefficient of each product of values, which is sorted. None is zero.
    terms: BTreeMap<Vec<Value>, i128>,
    denominator: i128,
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.wrapping_abs() } else { gcd(b, a.wrapping_rem(b)) }
}

impl From<i128> for Polynomial {
    fn from(constant: i128) -> Self {
        Self::new([(Vec::new(), constant)], 1)
    }
}

impl From<Value> for Polynomial {
    fn from(atom: Value) -> Self {
        Self::new([(vec![atom], 1)], 1)
    }
}

impl Polynomial {
    fn new(parts: impl IntoIterator<Item = (Vec<Value>, i128)>, denominator: i128) -> Self {
        let mut terms = BTreeMap::new();
        for (product, numerator) in parts {
            let sum: &mut i128 = terms.entry(product).or_default();
            *sum = sum.wrapping_add(numerator);
        }
        terms.retain(|_, numerator| *numerator != 0);
        let common = terms.values().fold(denominator, |common, &numerator| gcd(common, numerator));
        terms.values_mut().for_each(|numerator| *numerator /= common);
        Self { terms, denominator: denominator / common }
    }

    pub fn terms(&self) -> impl Iterator<Item = (&[Value], i128)> {
        self.terms.iter().map(|(product, &numerator)| (&product[..], numerator))
    }

    pub fn denominator(&self) -> i128 {
        self.denominator
    }

    /// Whether it is small enough to reason about. Sums and products of tame polynomials do not overflow.
    pub fn is_tame(&self) -> bool {
        self.terms.len() <= 24
            && self.denominator <= 1 << 10
            && self
                .terms()
                .all(|(product, numerator)| product.len() <= 4 && numerator.unsigned_abs() < 1 << 31)
    }

    pub fn atoms(&self) -> impl Iterator<Item = Value> {
        self.terms.keys().flatten().copied()
    }

    pub fn mentions(&self, atom: Value) -> bool {
        self.atoms().any(|other| other == atom)
    }

    pub fn as_constant(&self) -> Option<i128> {
        (self.atoms().next().is_none() && self.denominator == 1).then(|| self.terms.values().sum())
    }

    /// The terms whose coefficients are whole numbers, and the others.
    pub fn split_whole(&self) -> (Self, Self) {
        let (whole, rest): (Vec<_>, Vec<_>) =
            self.terms.clone().into_iter().partition(|(_, numerator)| numerator % self.denominator == 0);
        (Self::new(whole, self.denominator), Self::new(rest, self.denominator))
    }

    pub fn halved(&self) -> Self {
        Self::new(self.terms.clone(), 2 * self.denominator)
    }

    /// With `replacement` for `atom`.
    pub fn at(&self, atom: Value, replacement: &Self) -> Self {
        if !self.mentions(atom) {
            return self.clone();
        }
        self.terms().fold(Self::from(0), |sum, (product, numerator)| {
            let (powers, rest): (Vec<Value>, Vec<Value>) =
                product.iter().partition(|&&factor| factor == atom);
            &sum + &powers
                .iter()
                .fold(Self::new([(rest, numerator)], self.denominator), |term, _| &term * replacement)
        })
    }

    /// How much it grows when `counter` does by one.
    pub fn step(&self, counter: Value) -> Self {
        &self.at(counter, &(&Self::from(counter) + 1)) - self
    }

    /// The chain of recurrences `{c0, +, c1, +, ..}` in `counter`: the value at zero, then those of its differences.
    pub fn chain(&self, counter: Value) -> Vec<Self> {
        let differences = std::iter::successors(Some(self.clone()), |last| {
            last.mentions(counter).then(|| last.step(counter))
        });
        differences.map(|difference| difference.at(counter, &Self::from(0))).collect()
    }
}

impl Add for &Polynomial {
    type Output = Polynomial;

    fn add(self, other: Self) -> Polynomial {
        let scaled = |of: Self, by: i128| {
            of.terms
                .clone()
                .into_iter()
                .map(move |(product, numerator)| (product, numerator.wrapping_mul(by)))
        };
        Polynomial::new(
            scaled(self, other.denominator).chain(scaled(other, self.denominator)),
            self.denominator.wrapping_mul(other.denominator),
        )
    }
}

impl Add<i128> for &Polynomial {
    type Output = Polynomial;

    fn add(self, constant: i128) -> Polynomial {
        self + &Polynomial::from(constant)
    }
}

impl Neg for &Polynomial {
    type Output = Polynomial;

    fn neg(self) -> Polynomial {
        self * &Polynomial::from(-1)
    }
}

impl Sub for &Polynomial {
    type Output = Polynomial;

    fn sub(self, other: Self) -> Polynomial {
        self + &-other
    }
}

impl Mul for &Polynomial {
    type Output = Polynomial;

    fn mul(self, other: Self) -> Polynomial {
        let products = self.terms().flat_map(|(left, a)| {
            other.terms().map(move |(right, b)| {
                let mut product = [left, right].concat();
                product.sort();
                (product, a.wrapping_mul(b))
            })
        });
        Polynomial::new(products, self.denominator * other.denominator)
    }
}
