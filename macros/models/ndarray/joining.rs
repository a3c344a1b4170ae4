// Arrays that are made of several others, or of some of the slices of one.

/// `each` hands the parts, of which `first` is one, to a closure.
fn joined<T, const N: usize>(first: &View<T, N>, axis: usize, each: impl Fn) -> impl Sized {
    let (mut extent, mut fits) = (0usize, axis < N);
    each(|part| {
        model::unrolled(N, |k| {
            if k == axis { extent += part.shape[k] } else { fits &= part.shape[k] == first.shape[k] }
        })
    });
    let shape = first.shape.by_axis(|k| if k == axis { extent } else { first.shape[k] });
    if !fits {
        return Err(__rt::ndarray::misfit(N, axis + 1));
    }
    Ok(model::build::<Of<T, N>>((shape, __rt::ndarray::order_of_join(shape, axis)), |out| {
        let mut start: usize = 0;
        each(|part| {
            part.shape.each(|index| out.items[start + shape.position(index)] = *part.at(index));
            start += part.shape[axis] * shape.standard_strides()[axis];
        })
    }))
}

pub fn concatenate<Parts>((axis, parts): (Axis, Parts)) -> impl Sized {
    joined(&parts.0.producer(), axis.0, |visit| model::each(parts, |part| visit(part.producer())))
}

pub fn stack<Parts>((axis, parts): (Axis, Parts)) -> impl Sized {
    let first = parts.0.producer().insert_axis(axis);
    joined(&first, axis.0, |visit| model::each(parts, |part| visit(part.producer().insert_axis(axis))))
}

impl<T, const N: usize> View<T, N> {
    fn select(&self, axis: Axis, indices: &[usize]) -> Of<T, N> {
        indices.iter().for_each(|&index| model::check_index(index, self.len_of(axis)));
        let shape = self.shape.by_axis(|k| if k == axis.0 { indices.len() } else { self.shape[k] });
        tabulate(shape, __rt::ndarray::order_of_join(shape, axis.0), |index| {
            *self.at(&shape.by_axis(|k| if k == axis.0 { indices[index[k]] } else { index[k] }))
        })
    }
}
