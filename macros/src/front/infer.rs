//! Type inference by unification, in step with lowering, as rustc does it.

use crate::ir::{Length, Set, Ty, Value};
use std::collections::{HashMap, HashSet};

/// What a variable may still become.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Any,
    Int,
    Float,
}

#[derive(Clone)]
enum State {
    Bound(Ty),
    /// `escaped`: unseen code takes part in deciding the type, so a literal's default does not apply.
    Free {
        kind: Kind,
        escaped: bool,
    },
}

#[derive(Default)]
pub struct Inference {
    vars: Vec<State>,
    lengths: HashMap<u32, Length>,
    /// Results of unseen code whose type was taken from the other operand of an operator.
    pub guessed: Set<Value>,
    /// The names of structs that are kept as their fields, whose types are therefore inferred.
    pub loose: HashSet<String>,
    length_count: u32,
}

impl Inference {
    pub fn new(loose: HashSet<String>) -> Self {
        Self { loose, ..Self::default() }
    }

    pub fn fresh_length(&mut self) -> Length {
        self.length_count += 1;
        Length::Inferred(self.length_count)
    }

    pub fn fresh(&mut self, kind: Kind) -> Ty {
        self.vars.push(State::Free { kind, escaped: false });
        Ty::Var(self.vars.len() as u32 - 1)
    }

    /// The type of something that unseen code gives us.
    pub fn unseen(&mut self) -> Ty {
        let ty = self.fresh(Kind::Any);
        self.escape(&ty);
        ty
    }

    /// `ty` with its outermost variable replaced, if that is bound.
    pub fn shallow(&self, ty: &Ty) -> Ty {
        let mut ty = ty;
        while let Ty::Var(var) = ty
            && let State::Bound(target) = &self.vars[*var as usize]
        {
            ty = target;
        }
        match ty {
            Ty::Array(element, Length::Inferred(number)) if self.lengths.contains_key(number) => {
                self.shallow(&Ty::Array(element.clone(), self.lengths[number].clone()))
            }
            ty => ty.clone(),
        }
    }

    pub fn deep(&self, ty: &Ty) -> Ty {
        self.shallow(ty).map(|inner| self.deep(inner))
    }

    /// The kind of a type that is still a variable.
    pub fn kind(&self, ty: &Ty) -> Option<Kind> {
        let Ty::Var(var) = self.shallow(ty) else { return None };
        if let State::Free { kind, .. } = self.vars[var as usize] { Some(kind) } else { None }
    }

    pub fn is_unknown(&self, ty: &Ty) -> bool {
        self.kind(ty) == Some(Kind::Any)
    }

    pub fn is_float(&self, ty: &Ty) -> bool {
        self.shallow(ty).is_float() || self.kind(ty) == Some(Kind::Float)
    }

    pub fn is_int(&self, ty: &Ty) -> bool {
        self.shallow(ty).is_int() || self.kind(ty) == Some(Kind::Int)
    }

    pub fn is_scalar(&self, ty: &Ty) -> bool {
        self.is_float(ty) || self.is_int(ty) || self.shallow(ty) == Ty::Bool
    }

    pub fn escape(&mut self, ty: &Ty) {
        match self.shallow(ty) {
            Ty::Var(var) => {
                if let State::Free { escaped, .. } = &mut self.vars[var as usize] {
                    *escaped = true;
                }
            }
            ty => {
                _ = ty.map(|inner| {
                    self.escape(inner);
                    Ty::UNKNOWN
                })
            }
        }
    }

    /// Makes two types equal if they can be. Lengths that are written out and the spelling of opaque types are left to rustc.
    pub fn unify(&mut self, a: &Ty, b: &Ty) -> bool {
        match (self.shallow(a), self.shallow(b)) {
            (Ty::Var(a), Ty::Var(b)) if a == b => true,
            // The younger variable points to the older, which keeps chains short.
            (Ty::Var(a), Ty::Var(b)) => self.bind(a.max(b), Ty::Var(a.min(b))),
            (Ty::Var(var), ty) | (ty, Ty::Var(var)) => self.bind(var, ty),
            (Ty::Array(a, m), Ty::Array(b, n)) => {
                if let (Length::Inferred(number), other) | (other, Length::Inferred(number)) = (&m, &n)
                    && m != n
                {
                    self.lengths.insert(*number, other.clone());
                }
                self.unify(&a, &b)
            }
            (Ty::Slice(a), Ty::Slice(b)) | (Ty::Vec(a), Ty::Vec(b)) => self.unify(&a, &b),
            (Ty::Ref(_, a), Ty::Ref(_, b)) | (Ty::Fallible(a, _), Ty::Fallible(b, _)) => self.unify(&a, &b),
            (Ty::Tuple(a), Ty::Tuple(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| self.unify(a, b))
            }
            (Ty::Record(a), Ty::Record(b)) => {
                a.definition == b.definition
                    && a.arguments.iter().zip(&b.arguments).all(|(a, b)| self.unify(a, b))
            }
            (Ty::Opaque(_), Ty::Opaque(_)) => true,
            (a, b) => a == b,
        }
    }

    fn bind(&mut self, var: u32, ty: Ty) -> bool {
        let State::Free { kind, escaped } = self.vars[var as usize] else { return false };
        let fits = match (&ty, kind) {
            (&Ty::Var(other), _) => match &mut self.vars[other as usize] {
                State::Free { kind: other, .. } if *other == Kind::Any => {
                    *other = kind;
                    true
                }
                State::Free { kind: other, .. } => kind == Kind::Any || kind == *other,
                State::Bound(_) => false,
            },
            (_, Kind::Any) => !self.deep(&ty).any(&|inner| *inner == Ty::Var(var)),
            (_, Kind::Int) => ty.is_int(),
            (_, Kind::Float) => ty.is_float(),
        };
        if fits {
            if escaped {
                self.escape(&ty);
            }
            self.vars[var as usize] = State::Bound(ty);
        }
        fits
    }

    /// `ty` once nothing more will be learnt.
    pub fn settle(&self, ty: &Ty) -> Ty {
        match self.shallow(ty) {
            Ty::Var(var) => match self.vars[var as usize] {
                State::Free { kind: Kind::Int, escaped: false } => Ty::I32,
                State::Free { kind: Kind::Float, escaped: false } => Ty::F64,
                _ => Ty::UNKNOWN,
            },
            ty => ty.map(|inner| self.settle(inner)),
        }
    }
}
