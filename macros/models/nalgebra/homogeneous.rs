// Homogeneous coordinates, in two and three dimensions.

impl<T> View<T, U2, U1> {
    fn to_homogeneous(&self) -> Vector3<T> {
        self.push(0.0)
    }
}

impl<T> View<T, U3, U1> {
    fn to_homogeneous(&self) -> Vector4<T> {
        self.push(0.0)
    }
}

impl<T, const D: usize> Point<T, D> {
    fn to_homogeneous(&self) -> impl Sized {
        self.coords.push(1.0)
    }

    fn from_homogeneous<R>(vector: &View<T, R, U1>) -> impl Sized {
        (vector[D] != 0.0).then(|| Point::<T, D> { coords: vector.fixed_rows::<D>(0) / vector[D] })
    }
}

impl<T> Rotation2<T> {
    fn to_homogeneous(&self) -> Matrix3<T> {
        Matrix3::<T>::around(self.matrix())
    }
}

impl<T> Rotation3<T> {
    fn to_homogeneous(&self) -> Matrix4<T> {
        Matrix4::<T>::around(self.matrix())
    }
}

impl<T> UnitComplex<T> {
    fn to_homogeneous(&self) -> Matrix3<T> {
        self.to_rotation_matrix().to_homogeneous()
    }
}

impl<T> UnitQuaternion<T> {
    fn to_homogeneous(&self) -> Matrix4<T> {
        self.to_rotation_matrix().to_homogeneous()
    }
}

impl<T, R, const D: usize> Isometry<T, R, D> {
    #[alias(to_matrix)]
    fn to_homogeneous(&self) -> impl Sized {
        self.rotation.to_homogeneous().shifted(&self.translation.vector)
    }
}

impl<T, const D: usize> Translation<T, D> {
    fn to_homogeneous(&self) -> impl Sized {
        Rotation::<T, D>::identity().to_homogeneous().shifted(&self.vector)
    }
}

impl<T, const N: usize> SMatrix<T, N, N> {
    /// The identity, with `linear` at its top left.
    fn around<D>(linear: &View<T, D, D>) -> Self {
        let mut matrix = Self::identity();
        linear.each(|row, col| matrix[(row, col)] = *linear.at(row, col));
        matrix
    }

    fn shifted<D>(&self, shift: &View<T, D, U1>) -> Self {
        let mut matrix = *self;
        shift.each(|row, _| matrix[(row, N - 1)] = shift[row]);
        matrix
    }

    fn new_translation<D>(shift: &View<T, D, U1>) -> Self {
        Self::identity().shifted(shift)
    }

    fn new_scaling(factor: T) -> Self {
        Self::diagonal_of(N, N, |k| if k < N - 1 { factor } else { 1.0 })
    }

    fn new_nonuniform_scaling<D>(factors: &View<T, D, U1>) -> Self {
        Self::around(&OMatrix::<T, D, D>::from_diagonal(factors))
    }

    /// What the last row makes of a vector.
    fn depth<const D: usize>(&self, vector: &SVector<T, D>) -> T {
        vector.sum_of(|k, _| self[(D, k)] * vector[k])
    }

    fn transform_point<const D: usize>(&self, point: &Point<T, D>) -> Point<T, D> {
        let moved = self.fixed_view::<D, D>(0, 0) * point.coords + self.fixed_view::<D, 1>(0, D);
        let depth = self.depth(&point.coords) + self[(D, D)];
        Point { coords: if depth != 0.0 { moved / depth } else { moved } }
    }

    fn transform_vector<const D: usize>(&self, vector: &SVector<T, D>) -> SVector<T, D> {
        let depth = self.depth(vector);
        self.fixed_view::<D, D>(0, 0) * if depth != 0.0 { vector / depth } else { *vector }
    }
}

impl<T> Matrix3<T> {
    fn new_rotation(angle: T) -> Self {
        Rotation2::<T>::new(angle).to_homogeneous()
    }
}

impl<T> Matrix4<T> {
    #[alias(from_scaled_axis)]
    fn new_rotation(rotation: &Vector3<T>) -> Self {
        Rotation3::<T>::new(rotation).to_homogeneous()
    }

    fn from_axis_angle(axis: &UnitVector3<T>, angle: T) -> Self {
        Rotation3::<T>::from_axis_angle(axis, angle).to_homogeneous()
    }

    fn from_euler_angles(roll: T, pitch: T, yaw: T) -> Self {
        Rotation3::<T>::from_euler_angles(roll, pitch, yaw).to_homogeneous()
    }
}
