//! Loads and stores for a block of lanes.

use super::sums::only_where;
use super::{Widener, select};
use crate::analysis::bounds::or_zero;
use crate::analysis::evolution::expand;
use crate::analysis::scratch::Scratch;
use crate::ir::{Binary, Builder, Inst, Op, Place, Step, Ty, Value, Zone, ZoneKind};
use crate::opt::vectorise::reuse::{POSITION, Pattern};

impl Widener<'_> {
    /// Appends what all the blocks share, if `done` iterations are in blocks: the lanes' own scratch memory, and
    /// the packs. Returns the elements that are behind each window at first.
    pub(super) fn prepare(&mut self, b: &mut Builder, done: Value) -> Vec<Value> {
        let (zero, survey) = (b.usize(0), self.survey);
        let runs = b.binary(Binary::Gt, done, zero);
        let new_zone = |b: &mut Builder, ty: Ty, name: Option<String>, len: Option<Value>| {
            let zone = b.new_zone(ty, ZoneKind::Local, name);
            b.clear(&zone.into());
            if let Some(len) = len {
                let len = b.op(Op::Select, &[runs, len, zero]);
                b.resize(&zone.into(), len);
            }
            zone
        };
        for (&zone, &scratch) in &survey.scratch {
            let (ty, name) = (self.widened(&b.zone(zone).ty), b.zone(zone).name.clone());
            let len = (scratch != Scratch::Emptied && matches!(ty, Ty::Vec(_))).then(|| b.len(zone.into()));
            self.twins.insert(zone, new_zone(b, ty, name, len));
        }
        for (pattern, len) in &survey.reuse.packs {
            let ty = Ty::Vec(self.widened(&b.place_ty(&pattern.place)).into());
            self.packs.push(new_zone(b, ty, Some("pack".into()), Some(*len)));
        }
        let behind = survey
            .reuse
            .windows
            .iter()
            .flat_map(|(first, lags)| (1..=*lags).map(|lag| first.behind(lag as i128)));
        let load = |pattern: Pattern| {
            let (place, ty) = (self.locate(b, &pattern, [zero; 2]), b.place_ty(&pattern.place));
            or_zero(b, &place, &ty, &|b, place| b.load(place))
        };
        behind.map(load).collect()
    }

    /// A pattern's place in one iteration, at one position.
    fn locate(&self, b: &mut Builder, pattern: &Pattern, [iteration, position]: [Value; 2]) -> Place {
        let (mut place, mut indices) = (pattern.place.clone(), pattern.indices.iter());
        let rename = |atom| match atom {
            POSITION => position,
            _ if atom == self.survey.nest.counter => iteration,
            _ => atom,
        };
        place.map_values(|_| expand(b, indices.next().expect("one for each index"), &Ty::USIZE, &rename));
        place
    }

    /// Loads the lanes of a pattern.
    fn load_pattern(&self, b: &mut Builder, pattern: &Pattern, position: Value) -> Option<Value> {
        let mut place = self.locate(b, pattern, [self.first, position]);
        let steps = place.path.iter_mut().filter(|step| matches!(step, Step::Index(_)));
        for (step, index) in steps.zip(&pattern.indices) {
            let stride = index.step(self.survey.nest.counter);
            if let (Step::Index(start), false) = (*step, stride.as_constant() == Some(0)) {
                let rename = |atom| if atom == POSITION { position } else { atom };
                *step = Step::Strided(start, expand(b, &stride, &Ty::USIZE, &rename), self.count);
            }
        }
        let ty = self
            .widened(Some(&b.place_ty(&place)).filter(|ty| ty.is_float() && place.lane_count().is_some())?);
        Some(b.compute(Op::Load, &[], vec![place], ty))
    }

    /// Fills the packs and the windows, and makes the gathers that need not wait. `behind` are the elements
    /// behind the windows; returns those for the next block.
    pub(super) fn fetch(&mut self, b: &mut Builder, behind: &[Value]) -> Option<Vec<Value>> {
        let (reuse, mut is_loaded) = (&self.survey.reuse, true);
        for ((pattern, len), &pack) in reuse.packs.iter().zip(&self.packs) {
            b.each(*len, |b, position| match self.load_pattern(b, pattern, position) {
                Some(lanes) => b.store(Place::from(pack).then(Step::Index(position)), lanes),
                None => is_loaded = false,
            });
        }
        let (mut behind, mut next) = (behind.iter(), Vec::new());
        for (pattern, lags) in &reuse.windows {
            let mut window = vec![self.load_pattern(b, pattern, POSITION)?];
            for (lag, &previous) in behind.by_ref().take(*lags).enumerate() {
                window.push(super::delay(b, previous, window[lag]));
                next.push(window[lag]);
            }
            self.windows.push(window);
        }
        let is_gather = |inst: &&Inst| {
            self.survey.indirect.contains(inst)
                && inst.results.iter().any(|&result| b.ty(result).is_float())
                && !inst.places.iter().any(|place| self.twins.contains_key(&place.zone))
        };
        let gathers: Vec<_> = self.inst.regions[0].insts.iter().filter(is_gather).collect();
        self.gather(b, &gathers);
        is_loaded.then_some(next)
    }

    fn reused(&self, b: &mut Builder, load: &Inst) -> Option<Value> {
        let reuse = &self.survey.reuse;
        reuse.windowed.get(&load.id).map(|&(window, lag)| self.windows[window][lag]).or_else(|| {
            let &(pack, position) = reuse.packed.get(&load.id)?;
            Some(b.load(Place::from(self.packs[pack]).then(Step::Index(self.values.get(position)))))
        })
    }

    /// A variable whose lanes are reached one at a time.
    fn buffer(&self, b: &mut Builder, like: Value) -> Zone {
        let ty = self.widened(b.ty(like));
        let buffer = b.new_zone(ty, ZoneKind::Local, Some("lanes".into()));
        b.clear(&buffer.into());
        buffer
    }

    /// Runs each of `insts`, lane by lane, with its float in its buffer.
    fn lane_by_lane(&self, b: &mut Builder, insts: &[(&Inst, Zone)]) {
        if insts.is_empty() {
            return;
        }
        b.each(self.count, |b, lane| {
            let iteration = b.binary(Binary::Add, self.first, lane);
            let mut cloner = self.survey.indirect.address(b, self.inst, iteration);
            for &(inst, buffer) in insts {
                let slot = Place::from(buffer).then(Step::Index(lane));
                if inst.results.is_empty() {
                    cloner.bind(inst.args[0], b.load(slot.clone()));
                }
                let copy = cloner.inst(b, inst);
                copy.may_panic = false;
                for place in &mut copy.places {
                    if let Some(&twin) = self.twins.get(&place.zone) {
                        *place = place.within(twin).then(Step::Index(lane));
                    }
                }
                inst.results.iter().for_each(|&result| b.store(slot.clone(), cloner.get(result)));
            }
        });
    }

    fn gather(&mut self, b: &mut Builder, insts: &[&Inst]) {
        let buffered: Vec<_> = insts.iter().map(|&inst| (inst, self.buffer(b, inst.result()))).collect();
        self.lane_by_lane(b, &buffered);
        buffered.iter().for_each(|&(inst, buffer)| self.values.bind(inst.result(), b.load(buffer.into())));
    }

    /// An instruction with an irregular index, where it stands.
    pub(super) fn indirect(&mut self, b: &mut Builder, inst: &Inst) -> Option<()> {
        match inst.op {
            Op::Load if self.twins.contains_key(&inst.places[0].zone) => self.gather(b, &[inst]),
            Op::Store | Op::Accumulate => {
                let (lanes, buffer) = (self.lanes(b, inst.args[0])?, self.buffer(b, inst.args[0]));
                b.store(buffer.into(), lanes);
                self.scatters.push((inst.clone(), buffer));
            }
            _ => {}
        }
        Some(())
    }

    /// Makes the scatters, at the end of the block.
    pub(super) fn scatter(&self, b: &mut Builder) {
        self.lane_by_lane(b, &self.scatters.iter().map(|(inst, buffer)| (inst, *buffer)).collect::<Vec<_>>());
    }

    fn place(&self, b: &mut Builder, place: &Place) -> Option<Place> {
        let twin = self.twins.get(&place.zone).copied();
        let path = place.path.iter().map(|&step| match step {
            Step::Index(index) if !self.is_varying(index) => Some(Step::Index(self.values.get(index))),
            Step::Index(index) if twin.is_none() => {
                Some(Step::Strided(self.values.get(index), self.stride(b, index, &Ty::USIZE)?, self.count))
            }
            Step::Field(_) | Step::Deref => Some(step),
            _ => None,
        });
        Some(Place { path: path.collect::<Option<_>>()?, zone: twin.unwrap_or(place.zone) })
    }

    pub(super) fn access(&mut self, b: &mut Builder, inst: &Inst) -> Option<()> {
        if let Some(lanes) = self.reused(b, inst) {
            self.values.bind(inst.result(), lanes);
            return Some(());
        }
        let (place, is_scratch) =
            (self.place(b, &inst.places[0])?, self.twins.contains_key(&inst.places[0].zone));
        let is_wide = is_scratch || self.survey.is_varying(&inst.places[0]);
        let (op, args, ty) = match inst.op {
            Op::Load if is_wide => (
                Op::Load,
                Vec::new(),
                Some(self.widened(Some(b.ty(inst.result())).filter(|ty| ty.is_float())?)),
            ),
            Op::Load | Op::Len if !self.survey.is_varying(&inst.places[0]) => {
                (inst.op.clone(), Vec::new(), Some(b.ty(inst.result()).clone()))
            }
            Op::Touch => (Op::Touch, Vec::new(), None),
            Op::Reset | Op::Resize if is_scratch && self.mask.is_none() => (
                inst.op.clone(),
                inst.args.iter().map(|&arg| self.uniform(arg)).collect::<Option<_>>()?,
                None,
            ),
            Op::Store if is_wide && b.ty(inst.args[0]).is_float() => {
                let mut value = self.lanes(b, inst.args[0])?;
                if let Some(mask) = self.mask {
                    let ty = b.ty(value).clone();
                    let old = b.compute(Op::Load, &[], vec![place.clone()], ty);
                    value = select(b, mask, value, old);
                }
                (Op::Store, vec![value], None)
            }
            Op::Accumulate => {
                let term = self.lanes(b, inst.args[0])?;
                let term = self.mask.map_or(term, |mask| only_where(b, mask, term, true));
                if is_wide {
                    (Op::Accumulate, vec![term], None)
                } else {
                    let total = b.load(place.clone());
                    b.last_may_panic(inst.may_panic);
                    (Op::Store, vec![(self.depth == 0).then(|| self.sum_in_order(b, total, &[term]))?], None)
                }
            }
            _ => return None,
        };
        let results: Vec<_> = ty.map(|ty| b.new_value(ty)).into_iter().collect();
        self.values.bind_all(&inst.results, &results);
        let new = b.effect(op, &args, vec![place]);
        (new.results, new.may_panic) = (results, inst.may_panic && !self.survey.is_varying(&inst.places[0]));
        Some(())
    }
}
