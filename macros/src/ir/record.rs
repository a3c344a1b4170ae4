//! Structs, enums and boxes.
//!
//! An enum is a struct with a vector for each variant, which has one element if the value is of that variant and none
//! otherwise. Reading and setting the variant are then `Len` and `Resize`, and no pass needs a case for enums.
//! An `Option` in memory is the same, with one such vector.

use super::{Function, Place, Snippet, Step, Ty};
use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    Struct,
    Enum,
    /// The fields of one variant of an enum.
    Variant,
    Box,
    /// A value that is only known by its annotated trait. Its floats can only be reached by calls.
    Abstract,
    /// See [`super::grid`].
    Grid,
    /// *Early.* A struct without the derive. It exists only as its fields.
    Loose,
}

#[derive(Clone, Debug, Default)]
pub struct Field {
    /// A name or a position.
    pub name: String,
    /// Whether it is skipped, or holds no floats. No sweep looks at its shadow.
    pub is_constant: bool,
    /// Whether it is known to be visible here. Otherwise it is reached through the derive's accessor.
    pub is_visible: Cell<bool>,
}

/// What all instances of a generic record share.
#[derive(Clone, Debug)]
pub struct Definition {
    /// That of its derive or its trait, or zero.
    pub key: u128,
    pub name: String,
    pub layout: Layout,
    /// How it is named here, if it can be.
    pub path: Option<Snippet>,
    pub lifetimes: usize,
    /// For each other generic parameter, whether it is a constant.
    pub constants: Vec<bool>,
    pub fields: Vec<Field>,
    /// Whether it comes from a model of another crate.
    pub is_model: bool,
}

impl Definition {
    pub fn new(name: &str, layout: Layout, fields: Vec<Field>) -> Self {
        Self {
            key: 0,
            name: name.into(),
            layout,
            path: None,
            lifetimes: 0,
            constants: Vec::new(),
            fields,
            is_model: false,
        }
    }
}

impl PartialEq for Definition {
    fn eq(&self, other: &Self) -> bool {
        (self.key, &self.name, self.layout) == (other.key, &other.name, other.layout)
    }
}

impl Eq for Definition {}

impl Hash for Definition {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Record {
    pub definition: Rc<Definition>,
    /// A constant argument is the length of an array type.
    pub arguments: Vec<Ty>,
    /// A field that is not plain is *sealed*: it is cloned or left alone, but never saved, zeroed or shadowed.
    pub fields: Vec<Ty>,
}

impl Record {
    pub fn boxed(inside: Ty) -> Ty {
        let definition = Rc::new(Definition::new("Box", Layout::Box, vec![Field::default()]));
        Self { definition, arguments: vec![inside.clone()], fields: vec![inside] }.into()
    }

    pub fn layout(&self) -> Layout {
        self.definition.layout
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.definition.fields.iter().position(|field| field.name == name.trim_start_matches("r#"))
    }

    /// Whether a derivative could be inside.
    pub fn has_floats(&self) -> bool {
        let varies = |(field, ty): (&Field, &Ty)| !field.is_constant && ty.may_hold_floats();
        self.layout() == Layout::Abstract || self.definition.fields.iter().zip(&self.fields).any(varies)
    }
}

impl From<Record> for Ty {
    fn from(record: Record) -> Self {
        Self::Record(Rc::new(if record.layout() == Layout::Grid { record.laid_out() } else { record }))
    }
}

impl Ty {
    pub fn record(&self) -> Option<&Record> {
        if let Self::Record(record) = self { Some(record) } else { None }
    }

    pub fn has_layout(&self, layout: Layout) -> bool {
        self.record().is_some_and(|record| record.layout() == layout)
    }

    /// Whether it is a `dyn Trait`.
    pub fn is_dynamic(&self) -> bool {
        self.record().is_some_and(|record| record.definition.name.starts_with("dyn "))
    }

    /// The types that `Step::Field` leads to.
    pub fn fields(&self) -> Option<Vec<Ty>> {
        match self {
            Self::Tuple(fields) => Some(fields.to_vec()),
            Self::Record(record) => Some(record.fields.clone()),
            Self::Fallible(payload, None) => Some(vec![Self::Vec(payload.clone())]),
            _ => None,
        }
    }

    /// Whether its fields are the vectors of variants.
    pub fn is_enum(&self) -> bool {
        self.has_layout(Layout::Enum) || matches!(self, Self::Fallible(_, None))
    }

    /// Whether it holds a real `Vec`, and so is surely moved rather than copied.
    pub fn has_heap(&self) -> bool {
        match self {
            Self::Vec(_) => true,
            _ if self.rank().is_some() => true,
            _ if self.is_enum() => self.fields().iter().flatten().filter_map(Ty::element).any(Ty::has_heap),
            _ => self.any_part(&Self::has_heap),
        }
    }

    /// The number of floats in it that can vary, if the type alone fixes its shape.
    pub fn float_count(&self) -> Option<usize> {
        match self {
            Self::Array(element, super::Length::Known(length)) => element.float_count()?.checked_mul(*length),
            Self::Ref(_, target) => target.float_count(),
            Self::Tuple(fields) => fields.iter().map(Self::float_count).sum(),
            Self::Record(record) if matches!(record.layout(), Layout::Struct | Layout::Grid) => {
                let fields = record.definition.fields.iter().zip(&record.fields);
                fields.filter(|(field, _)| !field.is_constant).map(|(_, ty)| ty.float_count()).sum()
            }
            _ => self.is_scalar().then(|| self.is_float().into()),
        }
    }

    pub fn has_records(&self) -> bool {
        self.any(&|ty| ty.record().is_some())
    }

    /// Whether one blank can overwrite all of it.
    pub fn is_reset_at_once(&self) -> bool {
        let is_partial =
            |record: &Record| record.layout() == Layout::Variant || !record.fields.iter().all(Ty::is_plain);
        !self.has_vectors() && !self.any(&|ty| ty.record().is_some_and(is_partial))
    }
}

impl Function {
    /// Each step of `place`, with the type that it starts from.
    pub fn steps(&self, place: &Place) -> impl Iterator<Item = (Ty, Step)> {
        let root = self.zone(place.zone).ty.clone();
        place.path.iter().scan(root, |ty, &step| {
            let next = ty.project(step);
            Some((std::mem::replace(ty, next), step))
        })
    }

    /// The field of its zone, however deep, that all of `place` is in.
    pub fn part(&self, place: &Place) -> Place {
        let fields =
            self.steps(place).take_while(|(ty, step)| matches!(step, Step::Field(_)) && !ty.is_enum());
        place.prefix(fields.count())
    }

    fn passes_field(&self, place: &Place, test: impl Fn(&Field, &Ty) -> bool) -> bool {
        place.path.iter().any(|step| matches!(step, Step::Field(_)))
            && self.steps(place).any(|(ty, step)| match (ty.record(), step) {
                (Some(record), Step::Field(k)) => {
                    test(&record.definition.fields[k as usize], &record.fields[k as usize])
                }
                _ => false,
            })
    }

    /// Whether `place` is in a field that has no derivative.
    pub fn is_constant_part(&self, place: &Place) -> bool {
        self.passes_field(place, |field, _| field.is_constant)
    }

    /// Whether `place` is in a sealed field.
    pub fn is_sealed(&self, place: &Place) -> bool {
        self.passes_field(place, |_, ty| !ty.is_plain())
    }
}
