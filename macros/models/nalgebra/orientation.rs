// Rotations in space that come from directions, matrices or each other, and their angles.
//
// As in `rotations.rs`, a series gives the slopes where nalgebra takes a short cut.

impl<T> Rotation3<T> {
    fn face_towards(direction: &Vector3<T>, up: &Vector3<T>) -> Self {
        let ahead = direction.normalize();
        let aside = up.cross(&ahead).normalize();
        Self::from_matrix_unchecked(Matrix3::<T>::from_columns(&[aside, ahead.cross(&aside), ahead]))
    }

    fn look_at_rh(direction: &Vector3<T>, up: &Vector3<T>) -> Self {
        Self::face_towards(&-direction, up).inverse()
    }

    fn rotation_between(from: &Vector3<T>, to: &Vector3<T>) -> Option<Self> {
        if from.norm() == 0.0 || to.norm() == 0.0 {
            return Some(Self::identity());
        }
        let (normal, cos) = (from.normalize().cross(&to.normalize()), from.normalize().dot(&to.normalize()));
        let angle = model::tied(cos.acos(), normal.norm().atan2(cos));
        match UnitVector3::<T>::try_new(normal, T::epsilon()) {
            Some(axis) => Some(Self::from_axis_angle(&axis, angle)),
            None => (cos >= 0.0).then(|| Self::near_identity(Self::new(&arc(&normal)).matrix())),
        }
    }

    fn euler_angles(&self) -> (T, T, T) {
        let (sin, right) = (self[(2, 0)], std::f64::consts::FRAC_PI_2 as T);
        if sin.abs() < 1.0 {
            let cos = sin.asin().cos();
            let angle = |above: T, below: T| (above / cos).atan2(below / cos);
            (angle(self[(2, 1)], self[(2, 2)]), -sin.asin(), angle(self[(1, 0)], self[(0, 0)]))
        } else if sin <= -1.0 {
            (self[(0, 1)].atan2(self[(0, 2)]), right, 0.0)
        } else {
            (-self[(0, 1)].atan2(-self[(0, 2)]), -right, 0.0)
        }
    }

    /// The axis, times twice the sine of the angle.
    fn skew(&self) -> Vector3<T> {
        Vector3::new(self[(2, 1)] - self[(1, 2)], self[(0, 2)] - self[(2, 0)], self[(1, 0)] - self[(0, 1)])
    }

    fn trace(&self) -> T {
        self[(0, 0)] + self[(1, 1)] + self[(2, 2)]
    }

    fn angle(&self) -> T {
        ((self.trace() - 1.0) / 2.0).acos()
    }

    fn scaled_axis(&self) -> Vector3<T> {
        let exact = match UnitVector3::<T>::try_new(self.skew(), T::epsilon()) {
            Some(axis) => axis.into_inner() * self.angle(),
            None => Vector3::<T>::zeros(),
        };
        if self.trace() < 3.0 - 8.0 * T::epsilon() {
            exact
        } else {
            exact.zip_map(&arc(&(self.skew() / 2.0)), |exact, item| model::tied(exact, item))
        }
    }
}

/// A short vector whose length is a sine, stretched to the angle.
fn arc<T>(vector: &Vector3<T>) -> Vector3<T> {
    vector * (1.0 + vector.norm_squared() / 6.0)
}

impl<T> UnitQuaternion<T> {
    /// The largest component comes from the diagonal, and divides the others.
    fn from_rotation_matrix(matrix: &Rotation3<T>) -> Self {
        let (x, y, z, skew) = (matrix[(0, 0)], matrix[(1, 1)], matrix[(2, 2)], matrix.skew());
        let both = |row: usize, col: usize| matrix[(row, col)] + matrix[(col, row)];
        let (largest, square, parts) = if matrix.trace() > 0.0 {
            (3, matrix.trace() + 1.0, skew.push(0.0))
        } else if x > y && x > z {
            (0, 1.0 + x - y - z, Vector4::new(0.0, both(0, 1), both(0, 2), skew.x))
        } else if y > z {
            (1, 1.0 + y - x - z, Vector4::new(both(0, 1), 0.0, both(1, 2), skew.y))
        } else {
            (2, 1.0 + z - x - y, Vector4::new(both(0, 2), both(1, 2), 0.0, skew.z))
        };
        let scale = square.sqrt() * 2.0;
        let coords =
            parts.map_with_location(|k, _, part| if k == largest { 0.25 * scale } else { part / scale });
        Self::new_unchecked(Quaternion { coords })
    }

    fn face_towards(direction: &Vector3<T>, up: &Vector3<T>) -> Self {
        Self::from_rotation_matrix(&Rotation3::<T>::face_towards(direction, up))
    }

    fn look_at_rh(direction: &Vector3<T>, up: &Vector3<T>) -> Self {
        Self::face_towards(&-direction, up).inverse()
    }

    fn rotation_between(from: &Vector3<T>, to: &Vector3<T>) -> Option<Self> {
        if from.norm() == 0.0 || to.norm() == 0.0 {
            return Some(Self::identity());
        }
        let (normal, cos) = (from.normalize().cross(&to.normalize()), from.normalize().dot(&to.normalize()));
        match UnitVector3::<T>::try_new(normal, T::epsilon()) {
            Some(axis) if cos.abs() < 1.0 => {
                Some(Self::from_axis_angle(&axis, model::tied(cos.acos(), normal.norm().atan2(cos))))
            }
            _ => (cos >= 0.0).then(|| Self::identity().with_slopes_of(&Self::new(&arc(&normal)).coords)),
        }
    }

    fn with_slopes_of(&self, model: &Vector4<T>) -> Self {
        Self::new_unchecked(Quaternion {
            coords: self.coords.zip_map(model, |exact, item| model::tied(exact, item)),
        })
    }

    fn euler_angles(&self) -> (T, T, T) {
        self.to_rotation_matrix().euler_angles()
    }

    fn axis(&self) -> Option<UnitVector3<T>> {
        UnitVector3::<T>::try_new(if self.w >= 0.0 { self.imag() } else { -self.imag() }, 0.0 as T)
    }

    fn nlerp(&self, other: &Self, share: T) -> Self {
        Self::new_normalize(self.as_ref() * (1.0 - share) + other.as_ref() * share)
    }

    fn slerp(&self, other: &Self, share: T) -> Self {
        let end = if self.dot(other) < 0.0 { -other.coords } else { other.coords };
        let cos = self.coords.dot(&end);
        let blend = |weight: impl Fn(T) -> T| end * weight(share) + self.coords * weight(1.0 - share);
        let series = blend(|part: T| part * (1.0 + (1.0 - cos) * (1.0 - part * part) / 3.0));
        if cos >= 1.0 {
            return self.with_slopes_of(&series);
        }
        let coords = blend(|part: T| (part * cos.acos()).sin() / (1.0 - cos * cos).sqrt());
        let exact = Self::new_unchecked(Quaternion { coords });
        // The slopes of both sines are large there, and would cancel.
        if 1.0 - cos < T::epsilon().sqrt() { exact.with_slopes_of(&series) } else { exact }
    }
}

impl<T, R> Isometry<T, R, 3> {
    fn face_towards(eye: &Point3<T>, target: &Point3<T>, up: &Vector3<T>) -> Self {
        Isometry {
            rotation: R::face_towards(&(target - eye), up),
            translation: Translation { vector: eye.coords },
        }
    }

    fn look_at_rh(eye: &Point3<T>, target: &Point3<T>, up: &Vector3<T>) -> Self {
        let rotation = R::look_at_rh(&(target - eye), up);
        Isometry { rotation, translation: Translation { vector: rotation * -eye.coords } }
    }
}
