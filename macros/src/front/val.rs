//! What expressions evaluate to while they are lowered, and how such values are read, stored and converted.

use super::closure::Closure;
use super::coerce::STORED_UNSEEN;
use super::fallible::Fallible;
use super::foreign::{Foreign, Pasted};
use super::iter::Iter;
use super::{Lower, Lowered};
use crate::ir::{Layout, Op, Place, Reach, Step, Ty, Value, Zone, ZoneKind};
use quote::quote;
use std::rc::Rc;

/// `len` elements of `base`, from `start`. They are known to be in bounds.
#[derive(Clone)]
pub struct View {
    pub base: Place,
    pub start: Value,
    pub len: Value,
}

/// A variable that holds a reference.
#[derive(Clone)]
pub struct Pointer {
    mutable: bool,
    pub target: Zone,
    /// The start and length, if it is to a slice.
    pub range: Option<[Zone; 2]>,
}

#[derive(Clone)]
pub struct Range {
    pub start: Option<Value>,
    pub end: Option<Value>,
    pub inclusive: bool,
}

#[derive(Clone)]
pub enum Val<'a> {
    Value(Value),
    Place(Place),
    /// An owned value, in a zone that nothing else names.
    Temp(Place),
    View(View),
    Ref(bool, Box<Val<'a>>),
    Pointer(Pointer),
    Tuple(Vec<Val<'a>>),
    /// The last field of a tuple that stands for a struct without the derive.
    Name(Ty),
    Fallible(Box<Fallible<'a>>),
    Range(Range),
    Iter(Iter<'a>),
    Closure(Rc<Closure<'a>>),
    Foreign(Foreign<'a>),
}

impl Val<'_> {
    pub const UNIT: Self = Self::Tuple(Vec::new());

    pub fn borrowed(self, mutable: bool) -> Self {
        Self::Ref(mutable, Box::new(self))
    }

    /// Whether this stands for code that has not run yet, and has no type that we could name.
    pub fn is_lazy(&self) -> bool {
        matches!(self, Self::Range(_) | Self::Iter(_) | Self::Closure(_))
    }

    /// Collects the zones that this value is or refers to.
    pub fn zones(&self, out: &mut Vec<Zone>) {
        match self {
            Self::Place(place) | Self::Temp(place) | Self::View(View { base: place, .. }) => {
                out.push(place.zone)
            }
            Self::Ref(_, inner) | Self::Iter(Iter { shape: super::iter::Shape::Unseen(inner), .. }) => {
                inner.zones(out)
            }
            Self::Fallible(fallible) => fallible.parts().for_each(|part| part.zones(out)),
            Self::Closure(closure) => closure.captured_zones(out),
            Self::Tuple(fields) => fields.iter().for_each(|field| field.zones(out)),
            Self::Foreign(foreign) => out.extend(foreign.root),
            _ => {}
        }
    }
}

impl<'a> Lower<'a> {
    pub(super) fn place_ty(&self, place: &Place) -> Ty {
        let root = self.types.shallow(&self.b.zone(place.zone).ty);
        place.path.iter().fold(root, |ty, &step| self.types.shallow(&ty.project(step)))
    }

    pub(super) fn type_of(&self, val: &Val) -> Ty {
        match val {
            Val::Value(value) => self.types.shallow(self.b.ty(*value)),
            Val::Place(place) | Val::Temp(place) => self.place_ty(place),
            Val::View(view) => self.place_ty(&view.base).project(Step::Range(view.start, view.len)),
            Val::Ref(mutable, target) => Ty::Ref(*mutable, Rc::new(self.type_of(target))),
            Val::Pointer(pointer) => {
                Ty::Ref(pointer.mutable, Rc::new(self.b.zone(pointer.target).ty.clone()))
            }
            Val::Tuple(fields) => Ty::Tuple(fields.iter().map(|field| self.type_of(field)).collect()),
            Val::Name(ty) => ty.clone(),
            Val::Fallible(fallible) => Ty::Fallible(
                Rc::new(fallible.ty.clone()),
                fallible.error.as_ref().map(|_| Rc::new(Ty::UNKNOWN)),
            ),
            Val::Foreign(foreign) => self.types.shallow(&foreign.ty),
            Val::Range(_) | Val::Iter(_) | Val::Closure(_) => Ty::UNKNOWN,
        }
    }

    /// Whether rustc alone knows what `val` is, so far.
    pub(super) fn is_foreign(&self, val: &Val) -> bool {
        let ty = self.type_of(val);
        !val.is_lazy() && (ty.is_opaque() || self.types.is_unknown(&ty))
    }

    /// Whether a derivative could pass through `val`, as far as we know its type.
    pub(super) fn may_be_active(&self, val: &Val) -> bool {
        val.is_lazy()
            || self
                .types
                .deep(&self.type_of(val))
                .any(&|ty| self.types.is_float(ty) || ty.has_layout(Layout::Abstract))
    }

    /// Appends an access that the user wrote, which checks its indices.
    pub(super) fn access(
        &mut self,
        op: Op,
        args: &[Value],
        places: Vec<Place>,
        result: Option<Ty>,
    ) -> Option<Value> {
        // A model makes its own checks.
        let indexed = !self.is_in_model() && places.iter().any(|place| place.values().next().is_some());
        let result = result.map(|ty| self.b.new_value(ty));
        let inst = self.b.effect(op, args, places);
        inst.results.extend(result);
        inst.may_panic = indexed;
        result
    }

    pub(super) fn load(&mut self, place: Place) -> Value {
        let ty = self.place_ty(&place);
        self.access(Op::Load, &[], vec![place], Some(ty)).expect("a load has a result")
    }

    /// Declares a zone here.
    pub(super) fn temporary(&mut self, ty: Ty) -> Place {
        let place = Place::from(self.b.new_zone(ty, ZoneKind::Local, None));
        self.declare_slot(&Val::Place(place.clone()));
        place
    }

    /// Runs `body` with copies in place of its moves, which would leave their sources empty.
    pub(super) fn without_moving<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.b.insts().len();
        let result = body(self);
        let keep = &mut |inst: &mut crate::ir::Inst| {
            if inst.op == Op::Move {
                inst.op = Op::Copy;
            }
        };
        for inst in &mut self.b.insts()[start..] {
            keep(inst);
            inst.regions.iter_mut().for_each(|region| region.walk_mut(keep));
        }
        result
    }

    /// A new zone that holds `value`.
    pub(super) fn spill(&mut self, value: Value) -> Place {
        let place = self.temporary(self.b.ty(value).clone());
        self.b.store(place.clone(), value);
        place
    }

    /// Storage for a `ty`, which [`Self::declare_slot`] must precede on every path.
    pub(super) fn slot(&mut self, ty: &Ty, kind: &ZoneKind) -> Val<'a> {
        let zone = |lower: &mut Self, ty| lower.b.new_zone(ty, kind.clone(), None);
        match self.types.deep(ty) {
            Ty::Ref(mutable, target) if target.is_transparent() && !self.types.is_unknown(&target) => {
                let range = matches!(*target, Ty::Slice(_)).then(|| [(); 2].map(|()| zone(self, Ty::USIZE)));
                Val::Pointer(Pointer {
                    mutable,
                    range,
                    target: self.b.new_zone(Ty::clone(&target), ZoneKind::Pointer, None),
                })
            }
            Ty::Tuple(fields) => Val::Tuple(fields.iter().map(|field| self.slot(field, kind)).collect()),
            Ty::Fallible(payload, error) => self.fallible_slot(&payload, error.is_some(), kind),
            ty if ty.has_layout(Layout::Loose) => Val::Name(ty),
            ty if self.is_storable(&ty) || ty.is_opaque() => Val::Place(zone(self, ty).into()),
            _ => Val::Place(zone(self, Ty::UNKNOWN).into()),
        }
    }

    pub(super) fn declare_slot(&mut self, slot: &Val<'a>) {
        match slot {
            Val::Place(place) => {
                if self.is_foreign(slot) || self.types.kind(&self.type_of(slot)).is_some() {
                    self.owned.push(place.zone);
                }
                self.b.effect(Op::Reset, &[], vec![place.clone()]);
            }
            Val::Pointer(pointer) => {
                pointer
                    .range
                    .into_iter()
                    .flatten()
                    .for_each(|zone| _ = self.b.effect(Op::Reset, &[], vec![zone.into()]));
                self.b.effect(Op::Bind, &[], vec![pointer.target.into()]);
            }
            Val::Tuple(fields) => fields.iter().for_each(|field| self.declare_slot(field)),
            Val::Fallible(fallible) => fallible.parts().for_each(|part| self.declare_slot(part)),
            _ => {}
        }
    }

    /// Zeros and empty vectors.
    pub(super) fn blank(&mut self, ty: &Ty) -> Val<'a> {
        let slot = self.slot(ty, &ZoneKind::Local);
        self.declare_slot(&slot);
        slot
    }

    /// `Default::default()`, which for a type of the user's is theirs to say.
    pub(super) fn default_of(&mut self, ty: &Ty) -> Val<'a> {
        match self.types.deep(ty) {
            ty if ty.is_opaque()
                || !matches!(ty, Ty::Vec(_) | Ty::Fallible(..)) && ty.any(&|ty| ty.record().is_some()) =>
            {
                self.paste(quote!(::core::default::Default::default()), ty, Pasted::new(Reach::World, ""))
            }
            ty => self.blank(&ty),
        }
    }

    /// The contents of a slot that will not be used again.
    pub(super) fn drain(&mut self, slot: Val<'a>) -> Lowered<Val<'a>> {
        match slot {
            Val::Place(place)
                if self.is_foreign(&slot) && self.b.zone(place.zone).kind == ZoneKind::Outcome =>
            {
                let value = self.load(place);
                Ok(Val::Temp(self.spill(value)))
            }
            Val::Place(place) => self.read(Val::Temp(place)),
            Val::Tuple(fields) => {
                Ok(Val::Tuple(fields.into_iter().map(|field| self.drain(field)).collect::<Lowered<_>>()?))
            }
            Val::Fallible(fallible) => fallible.try_map(|part| self.drain(part)),
            other => self.read(other),
        }
    }

    /// Evaluates `val` now: the result does not change when variables do.
    pub(super) fn read(&mut self, val: Val<'a>) -> Lowered<Val<'a>> {
        let ty = self.type_of(&val);
        Ok(match val {
            Val::Place(place) | Val::Temp(place) if self.types.is_scalar(&ty) => Val::Value(self.load(place)),
            Val::Place(_) | Val::Temp(_) if matches!(ty, Ty::Fallible(_, None)) => {
                let opened = self.opened(val);
                let option = self.fallible(opened, false)?;
                let some = self.scalar(option.ok.clone(), &Ty::Bool)?;
                self.optional(some, |_| option.payload())?
            }
            Val::Place(place) | Val::Temp(place) if self.is_packed(&place) => self.unpack(place)?,
            // Nothing can change it, and a copy would need a blank.
            Val::Place(place) if ty.record().is_some() && self.is_read_only(place.zone) => Val::Place(place),
            Val::Place(place) => {
                match ty {
                    _ if ty.any(&|ty| ty.has_layout(Layout::Abstract)) && !matches!(ty, Ty::Ref(..)) => {
                        return self.unsupported("cannot differentiate a move of a value that is only known by its trait; borrow it");
                    }
                    Ty::Ref(mutable, _) => Val::Place(place.then(Step::Deref)).borrowed(mutable),
                    Ty::Tuple(_) => {
                        let fields = self.fields(Val::Place(place));
                        self.read(Val::Tuple(fields.unwrap_or_default()))?
                    }
                    Ty::Slice(_) => {
                        return self.expected("a sized value, found a slice");
                    }
                    _ => {
                        let copy = self.temporary(ty);
                        self.access(Op::Move, &[], vec![copy.clone(), place], None);
                        Val::Temp(copy)
                    }
                }
            }
            Val::Pointer(pointer) => {
                // The variable may be pointed elsewhere while this reference lives.
                let ty = self.b.zone(pointer.target).ty.clone();
                let target = self.b.new_zone(ty, ZoneKind::Pointer, None);
                self.b.effect(Op::Bind, &[], vec![target.into()]);
                self.b.effect(Op::Bind, &[], vec![target.into(), pointer.target.into()]);
                match pointer.range.map(|range| range.map(|zone| self.load(zone.into()))) {
                    Some([start, len]) => Val::View(View { base: target.into(), start, len }),
                    None => Val::Place(target.into()),
                }
                .borrowed(pointer.mutable)
            }
            Val::Tuple(fields) => {
                Val::Tuple(fields.into_iter().map(|field| self.read(field)).collect::<Lowered<_>>()?)
            }
            Val::Fallible(fallible) => fallible.try_map(|part| self.read(part))?,
            Val::Closure(closure) => self.copy_closure(&closure)?,
            Val::Foreign(foreign) if !foreign.closed || self.types.is_scalar(&ty) => self.evaluate(foreign),
            other => other,
        })
    }

    /// The fields of a tuple, wherever it is.
    pub(super) fn fields(&mut self, val: Val<'a>) -> Option<Vec<Val<'a>>> {
        let Ty::Tuple(types) = self.type_of(&val) else { return None };
        let steps = (0..types.len() as u32).map(Step::Field);
        match val {
            Val::Tuple(fields) => Some(fields),
            Val::Place(place) | Val::Temp(place) => {
                Some(steps.map(|step| Val::Place(place.then(step))).collect())
            }
            _ => None,
        }
    }

    /// What `val` refers to, if it is a reference, and whether mutably.
    pub(super) fn deref(&mut self, val: &Val<'a>) -> Lowered<Option<(bool, Val<'a>)>> {
        match val {
            Val::Ref(mutable, target) => Ok(Some((*mutable, Val::clone(target)))),
            Val::Pointer(_) | Val::Place(_) if matches!(self.type_of(val), Ty::Ref(..)) => {
                let reference = self.read(val.clone())?;
                self.deref(&reference)
            }
            _ => Ok(None),
        }
    }

    /// What `val` refers to, or holds in a `Box`.
    pub(super) fn deref_step(&mut self, val: &Val<'a>) -> Lowered<Option<Val<'a>>> {
        Ok(self.deref(val)?.map(|(_, target)| target).or_else(|| self.unboxed(val)))
    }

    /// Follows all references and boxes.
    pub(super) fn autoderef(&mut self, mut val: Val<'a>) -> Lowered<Val<'a>> {
        while let Some(target) = self.deref_step(&val)? {
            val = target;
        }
        Ok(val)
    }

    /// `val` as something that can be borrowed. A temporary that is to be changed gets memory of its own.
    pub(super) fn lendable(&mut self, val: Val<'a>, mutable: bool) -> Lowered<Val<'a>> {
        if let Val::Place(place) = &val
            && place.values().next().is_some()
        {
            self.access(Op::Touch, &[], vec![place.clone()], None);
        }
        Ok(match val {
            Val::Place(ref place)
                if mutable && self.type_of(&val).record().is_some() && self.is_read_only(place.zone) =>
            {
                self.mutable(val)?
            }
            Val::Temp(place) => Val::Place(place),
            Val::Value(value) if mutable => Val::Place(self.spill(value)),
            Val::Tuple(_) if mutable && !self.is_variable(&val) => self.mutable(val)?,
            val => val,
        })
    }

    /// `val`, or what it refers to, as an SSA value of type `ty`. A foreign value is taken to have that type.
    pub(super) fn scalar(&mut self, val: Val<'a>, ty: &Ty) -> Lowered<Value> {
        let val = self.autoderef(val)?;
        let found = self.type_of(&val);
        if self.types.is_unknown(&found) {
            self.note_guess(&val);
        }
        self.unify(&found, ty)?;
        match self.read(val)? {
            Val::Value(value) => Ok(value),
            Val::Temp(place) => Ok(self.load(place)),
            Val::Foreign(constant) => Ok(self.constant_value(constant)),
            _ => self.expected("a number"),
        }
    }

    pub(super) fn index_value(&mut self, val: Val<'a>) -> Lowered<Value> {
        self.scalar(val, &Ty::USIZE)
    }

    /// Writes `val` to a slot or a place.
    pub(super) fn assign(&mut self, target: Val<'a>, val: Val<'a>) -> Lowered<()> {
        let ty = self.type_of(&target);
        let val = self.coerce(val, &ty)?;
        match (target, val) {
            (Val::Foreign(foreign), val) => self.assign_foreign(&foreign, &quote!(=), val)?,
            (Val::Pointer(pointer), Val::Ref(_, target)) => {
                let place = match pointer.range {
                    Some([start, len]) => {
                        let view = self.view(*target)?;
                        self.b.store(start.into(), view.start);
                        self.b.store(len.into(), view.len);
                        view.base
                    }
                    None => self.in_memory(*target)?,
                };
                self.b.effect(Op::Bind, &[], vec![pointer.target.into(), place]);
            }
            (Val::Fallible(target), Val::Fallible(new)) => {
                let pairs =
                    [Some((target.ok, new.ok)), target.payload.zip(new.payload), target.error.zip(new.error)];
                pairs.into_iter().flatten().try_for_each(|(target, new)| self.assign(target, new))?;
            }
            (Val::Name(_), _) => {}
            (Val::Place(place), reference @ Val::Ref(..)) if self.is_packed(&place) => {
                self.pack(place, reference)?
            }
            (Val::Place(place), Val::Fallible(option))
                if self.types.deep(&self.place_ty(&place)).is_plain() =>
            {
                self.store_option(&place, *option)?
            }
            (Val::Place(place), Val::Place(source)) if self.place_ty(&source).record().is_some() => {
                _ = self.access(Op::Copy, &[], vec![place, source], None)
            }
            (Val::Place(place), Val::Value(value)) => _ = self.access(Op::Store, &[value], vec![place], None),
            (Val::Place(place), Val::Temp(source)) => {
                _ = self.access(Op::Move, &[], vec![place, source], None)
            }
            (target @ (Val::Tuple(_) | Val::Place(_)), val)
                if matches!(self.type_of(&target), Ty::Tuple(_)) =>
            {
                let (Some(targets), Some(fields)) = (self.fields(target), self.fields(val)) else {
                    return self.expected("a tuple");
                };
                targets.into_iter().zip(fields).try_for_each(|(target, field)| self.assign(target, field))?;
            }
            (Val::Place(place), Val::Foreign(constant)) if constant.closed => {
                let value = self.constant_value(constant);
                self.access(Op::Store, &[value], vec![place], None);
            }
            (Val::Place(place), val) => {
                let code = self.quote(val)?;
                let value = self.paste_value(code, self.place_ty(&place), Pasted::local(STORED_UNSEEN));
                self.access(Op::Store, &[value], vec![place], None);
            }
            _ => return self.expected("a place of this type to assign to"),
        }
        Ok(())
    }

    /// The place where `val` is, or else a new one that holds it.
    pub(super) fn in_memory(&mut self, val: Val<'a>) -> Lowered<Place> {
        match val {
            Val::Place(place) | Val::Temp(place) => Ok(place),
            val => {
                let place = self.temporary(self.type_of(&val));
                self.assign(Val::Place(place.clone()), val)?;
                Ok(place)
            }
        }
    }
}
