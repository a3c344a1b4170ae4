//! The invariants that every pass may assume and must keep.

use super::*;

struct Verifier<'f> {
    function: &'f Function,
    defined: Set<Value>,
    visible: Set<Value>,
    insts: Set<InstId>,
}

impl Function {
    /// Checks that values are defined once, used in scope and well typed, and that nothing early is left.
    pub fn verify(&self) -> Result<(), String> {
        Verifier { function: self, defined: Set::default(), visible: Set::default(), insts: Set::default() }
            .region(&self.body)
    }
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault()) }
}

impl Verifier<'_> {
    fn define(&mut self, values: &[Value]) -> Result<(), String> {
        values.iter().try_for_each(|&value| {
            self.visible.insert(value);
            let typed = !self.function.ty(value).any(&|ty| matches!(ty, Ty::Var(_)));
            require(self.defined.insert(value) && typed, || format!("{value:?} is untyped or defined twice"))
        })
    }

    fn require_visible(&self, mut values: impl Iterator<Item = Value>) -> Result<(), String> {
        values.try_for_each(|value| {
            let visible = self.visible.contains(value) || self.function.constant(value).is_some();
            require(visible, || format!("{value:?} is used out of scope"))
        })
    }

    fn region(&mut self, region: &Region) -> Result<(), String> {
        self.define(&region.params)?;
        for inst in &region.insts {
            let name = || format!("{:?} giving {:?}", inst.op, inst.results);
            require(self.insts.insert(inst.id), || format!("{} shares its id", name()))?;
            self.require_visible(inst.operands()).map_err(|fault| format!("{fault} by {}", name()))?;
            inst.regions.iter().try_for_each(|inner| self.region(inner))?;
            require(self.is_well_typed(inst), || format!("{} is ill typed", name()))?;
            self.define(&inst.results)?;
        }
        self.require_visible(region.yields.iter().copied())?;
        let locals = region.insts.iter().flat_map(|inst| &inst.results).chain(&region.params);
        locals.for_each(|&value| self.visible.set(value, false));
        Ok(())
    }

    fn is_well_typed(&self, inst: &Inst) -> bool {
        let f = self.function;
        let alike = |a: &Ty, b: &Ty| a == b || !a.is_scalar() || !b.is_scalar();
        let same = |a: Value, b: Value| alike(f.ty(a), f.ty(b));
        let holds = |place: &Place, value: Value| match *f.ty(value) {
            Ty::Lanes(float, _) if place.path.iter().any(|step| matches!(step, Step::Strided(..))) => {
                f.place_ty(place) == Ty::Float(float)
            }
            ref ty => alike(&f.place_ty(place), ty),
        };
        let indexed = inst.places.iter().flat_map(Place::values).all(|index| *f.ty(index) == Ty::USIZE);
        let pointed = inst.places.iter().any(|place| f.zone(place.zone).kind == ZoneKind::Pointer);
        let typed = match (&inst.op, &inst.args[..], &inst.results[..]) {
            (Op::Binary(Binary::Shl | Binary::Shr), &[a, _], &[y])
            | (Op::Neg | Op::Not | Op::Detach, &[a], &[y]) => same(a, y),
            (Op::Binary(binary), &[a, b], &[y]) if binary.is_comparison() => {
                same(a, b) && matches!(f.ty(y), Ty::Bool | Ty::Mask)
            }
            (Op::Binary(_) | Op::Scale(_), &[a, b], &[y]) | (Op::Select, &[_, a, b], &[y]) => {
                same(a, y) && same(b, y)
            }
            (Op::Binary(_) | Op::Scale(_) | Op::Select | Op::Neg | Op::Not | Op::Detach, ..) => false,
            (Op::Method(method), args, &[y]) => {
                args.len() == 1 + method.params.len() && alike(&method.result.given(f.ty(args[0])), f.ty(y))
            }
            (Op::Load, [], &[value]) | (Op::Store | Op::Accumulate, &[value], []) => {
                f.zone(inst.places[0].zone).kind == ZoneKind::Rows || holds(&inst.places[0], value)
            }
            (Op::Load | Op::Store | Op::Accumulate, ..) => false,
            (Op::Resize, args, _) => args.len() == 2 && matches!(f.place_ty(&inst.places[0]), Ty::Vec(_)),
            (Op::If, args, results) => {
                let fits = |arm: &Region| {
                    arm.yields.len() == results.len()
                        && arm.yields.iter().zip(results).all(|(&a, &b)| same(a, b))
                };
                args.len() == 1
                    && *f.ty(args[0]) == Ty::Bool
                    && inst.regions.len() == 2
                    && inst.regions.iter().all(fits)
            }
            (Op::For { .. } | Op::Loop, args, results) => {
                let ((first_arg, first_result), body) = (inst.carried_offsets(), &inst.regions[0]);
                let count = body.params.len() - 1;
                [args.len() - first_arg, results.len() - first_result, body.yields.len() - first_result]
                    == [count; 3]
                    && inst
                        .carried()
                        .all(|c| same(c.init, c.param) && same(c.next, c.param) && same(c.result, c.param))
            }
            (Op::Block(_) | Op::Exit(_) | Op::Copy | Op::Move | Op::Bind, ..) => false,
            _ => true,
        };
        typed && indexed && !pointed
    }
}
