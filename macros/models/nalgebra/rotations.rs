// Unit vectors, quaternions and rotations.
//
// nalgebra returns the identity for a rotation by nothing, and that path has no slope. There the derivatives come from
// the rotation's series instead, to the third order.

#[stands_for(__rt::nalgebra::Unit)]
pub struct Unit<V> {
    items: [V],
    shape: (),
}

#[stands_for(__rt::nalgebra::Quaternion)]
pub struct Quaternion<T> {
    coords: Vector4<T>,
}

#[stands_for(__rt::nalgebra::Rotation)]
pub struct Rotation<T, const D: usize> {
    items: [SMatrix<T, D, D>],
    shape: (),
}

pub type UnitVector2<T> = Unit<Vector2<T>>;
pub type UnitVector3<T> = Unit<Vector3<T>>;
pub type UnitQuaternion<T> = Unit<Quaternion<T>>;
pub type UnitComplex<T> = Unit<Complex<T>>;
pub type Rotation2<T> = Rotation<T, 2>;
pub type Rotation3<T> = Rotation<T, 3>;

impl<V> Unit<V> {
    fn new_unchecked(value: V) -> Self {
        model::build::<Self>((), |out| out.items[0] = value)
    }

    #[alias(from_quaternion)]
    fn new_normalize(value: V) -> Self {
        Self::new_unchecked(value / value.norm())
    }

    fn new_and_get(value: V) -> impl Sized {
        (Self::new_normalize(value), value.norm())
    }

    fn try_new<T>(value: V, least: T) -> Option<Self> {
        (value.norm_squared() > least * least).then(|| Self::new_normalize(value))
    }

    fn into_inner(&self) -> V {
        self.items[0]
    }

    #[alias(quaternion, complex)]
    fn as_ref(&self) -> &V {
        &self.items[0]
    }
}

impl<V> Deref for Unit<V> {
    fn deref(&self) -> &V {
        &self.items[0]
    }
}

impl<T, R, C> Lend for Unit<OMatrix<T, R, C>> {
    fn lend(&self) -> &OMatrix<T, R, C> {
        &self.items[0]
    }
}

impl<T, R, C> Neg for Unit<OMatrix<T, R, C>> {
    fn neg(&self) -> Self {
        Self::new_unchecked(-self.as_ref())
    }
}

impl<T> Quaternion<T> {
    fn new(w: T, i: T, j: T, k: T) -> Self {
        Quaternion { coords: Vector4::new(i, j, k, w) }
    }

    fn from_parts<R>(w: T, vector: &View<T, R, U1>) -> Self {
        Self::new(w, vector[0], vector[1], vector[2])
    }

    fn from_imag(vector: &Vector3<T>) -> Self {
        Self::from_parts(0.0, vector)
    }

    fn identity() -> Self {
        Self::new(1.0, 0.0, 0.0, 0.0)
    }

    fn parts(&self) -> (T, T, T, T) {
        (self.i, self.j, self.k, self.w)
    }

    fn scalar(&self) -> T {
        self.w
    }

    fn imag(&self) -> Vector3<T> {
        self.coords.xyz()
    }

    fn vector(&self) -> View<T, U3, U1> {
        self.coords.fixed_rows::<3>(0)
    }

    fn as_vector(&self) -> &Vector4<T> {
        &self.coords
    }

    fn conjugate(&self) -> Self {
        Self::new(self.w, -self.i, -self.j, -self.k)
    }

    #[alias(magnitude)]
    fn norm(&self) -> T {
        self.coords.norm()
    }

    #[alias(magnitude_squared)]
    fn norm_squared(&self) -> T {
        self.coords.norm_squared()
    }

    fn dot(&self, rhs: &Self) -> T {
        self.coords.dot(&rhs.coords)
    }

    fn normalize(&self) -> Self {
        self / self.norm()
    }
}

impl<T> From for Quaternion<T> {
    fn from(coords: Vector4<T>) -> Self {
        Quaternion { coords }
    }
}

impl<T> Fields for Quaternion<T> {
    fn i(&self) -> &T {
        &self.coords.items[0]
    }

    fn j(&self) -> &T {
        &self.coords.items[1]
    }

    fn k(&self) -> &T {
        &self.coords.items[2]
    }

    fn w(&self) -> &T {
        &self.coords.items[3]
    }
}

impl<T> Neg for Quaternion<T> {
    fn neg(&self) -> Self {
        Quaternion { coords: -self.coords }
    }
}

impl<T> Add for Quaternion<T> {
    fn add(&self, rhs: &Self) -> Self {
        Quaternion { coords: self.coords + rhs.coords }
    }
}

impl<T> Sub for Quaternion<T> {
    fn sub(&self, rhs: &Self) -> Self {
        Quaternion { coords: self.coords - rhs.coords }
    }
}

impl<T> AddAssign for Quaternion<T> {
    fn add_assign(&mut self, rhs: &Self) {
        self.coords += rhs.coords;
    }
}

impl<T> Div for Quaternion<T> {
    fn div(&self, divisor: T) -> Self {
        Quaternion { coords: self.coords / divisor }
    }
}

impl<T> Mul for Quaternion<T> {
    fn mul(&self, factor: T) -> Self {
        Quaternion { coords: self.coords * factor }
    }

    fn mul(factor: T, rhs: &Self) -> Self {
        rhs * factor
    }

    fn mul(&self, rhs: &Self) -> Self {
        let ((x, y, z, w), (i, j, k, r)) = (self.parts(), rhs.parts());
        Self::new(
            w * r - x * i - y * j - z * k,
            w * i + x * r + y * k - z * j,
            w * j - x * k + y * r + z * i,
            w * k + x * j - y * i + z * r,
        )
    }
}

impl<T> Fields for UnitQuaternion<T> {
    fn coords(&self) -> &Vector4<T> {
        &self.items[0].coords
    }

    fn i(&self) -> &T {
        &self.items[0].i
    }

    fn j(&self) -> &T {
        &self.items[0].j
    }

    fn k(&self) -> &T {
        &self.items[0].k
    }

    fn w(&self) -> &T {
        &self.items[0].w
    }
}

impl<T> UnitQuaternion<T> {
    fn identity() -> Self {
        Self::new_unchecked(Quaternion::<T>::identity())
    }

    #[alias(from_scaled_axis)]
    fn new<R>(rotation: &View<T, R, U1>) -> Self {
        let half = rotation / 2.0;
        let squared = half.norm_squared();
        Self::new_unchecked(if squared <= T::epsilon() * T::epsilon() {
            Quaternion::from_parts(
                model::tied(1.0, 1.0 - 0.5 * squared),
                &half.map(|part| model::tied(0.0, part * (1.0 - squared / 6.0))),
            )
        } else {
            let angle = squared.sqrt();
            Quaternion::from_parts(angle.cos(), &(half * (angle.sin() / angle)))
        })
    }

    fn from_axis_angle(axis: &UnitVector3<T>, angle: T) -> Self {
        let (sin, cos) = (angle / 2.0).sin_cos();
        Self::new_unchecked(Quaternion::from_parts(cos, &(axis.as_ref() * sin)))
    }

    fn from_euler_angles(roll: T, pitch: T, yaw: T) -> Self {
        let [(sin_x, cos_x), (sin_y, cos_y), (sin_z, cos_z)] =
            [roll, pitch, yaw].map(|angle| (angle * 0.5).sin_cos());
        Self::new_unchecked(Quaternion::new(
            cos_x * cos_y * cos_z + sin_x * sin_y * sin_z,
            sin_x * cos_y * cos_z - cos_x * sin_y * sin_z,
            cos_x * sin_y * cos_z + sin_x * cos_y * sin_z,
            cos_x * cos_y * sin_z - sin_x * sin_y * cos_z,
        ))
    }

    #[alias(conjugate)]
    fn inverse(&self) -> Self {
        Self::new_unchecked(self.as_ref().conjugate())
    }

    fn scalar(&self) -> T {
        self.w
    }

    fn imag(&self) -> Vector3<T> {
        self.as_ref().imag()
    }

    fn vector(&self) -> View<T, U3, U1> {
        self.as_ref().vector()
    }

    fn dot(&self, rhs: &Self) -> T {
        self.coords.dot(&rhs.coords)
    }

    fn angle(&self) -> T {
        self.imag().norm().atan2(self.w.abs()) * 2.0
    }

    fn rotation_to(&self, other: &Self) -> Self {
        other * self.inverse()
    }

    fn angle_to(&self, other: &Self) -> T {
        self.rotation_to(other).angle()
    }

    fn scaled_axis(&self) -> Vector3<T> {
        let along = if self.w >= 0.0 { self.imag() } else { -self.imag() };
        if along.norm_squared() > 0.0 {
            along.normalize() * self.angle()
        } else {
            let slope = 2.0 / self.w.abs() * (1.0 - along.norm_squared() / (3.0 * self.w * self.w));
            along.map(|part| model::tied(0.0, part * slope))
        }
    }

    fn to_rotation_matrix(&self) -> Rotation3<T> {
        let (x, y, z, w) = self.as_ref().parts();
        let twice = |a: T, b: T| a * b * 2.0;
        Rotation3::<T>::from_matrix_unchecked(Matrix3::<T>::by_rows(
            3,
            3,
            &[
                w * w + x * x - y * y - z * z,
                twice(x, y) - twice(w, z),
                twice(w, y) + twice(x, z),
                twice(w, z) + twice(x, y),
                w * w - x * x + y * y - z * z,
                twice(y, z) - twice(w, x),
                twice(x, z) - twice(w, y),
                twice(w, x) + twice(y, z),
                w * w - x * x - y * y + z * z,
            ],
        ))
    }
}

impl<T> Mul for UnitQuaternion<T> {
    #[alias(transform_point)]
    fn mul(&self, rhs: &Point<T, 3>) -> Point<T, 3> {
        Point { coords: self * rhs.coords }
    }

    fn mul(&self, rhs: &Unit<SVector<T, 3>>) -> Unit<SVector<T, 3>> {
        Unit::new_unchecked(self * rhs.as_ref())
    }

    fn mul(&self, rhs: &Self) -> Self {
        Self::new_unchecked(self.as_ref() * rhs.as_ref())
    }

    #[alias(transform_vector)]
    fn mul(&self, rhs: &View<T, U3, U1>) -> Vector3<T> {
        let twist = self.imag().cross(rhs) * 2.0;
        twist * self.w + self.imag().cross(&twist) + rhs
    }
}

impl<T> Div for UnitQuaternion<T> {
    fn div(&self, rhs: &Self) -> Self {
        self * rhs.inverse()
    }
}

impl<V> MulAssign for Unit<V> {
    fn mul_assign(&mut self, rhs: &Self) {
        *self = *self * rhs;
    }
}

impl<V> Unit<V> {
    #[alias(inverse_transform_point)]
    fn inverse_transform_vector<Other>(&self, other: &Other) -> Other {
        self.inverse() * other
    }
}

impl<T> Fields for UnitComplex<T> {
    fn re(&self) -> &T {
        &self.items[0].re
    }

    fn im(&self) -> &T {
        &self.items[0].im
    }
}

impl<T> UnitComplex<T> {
    fn identity() -> Self {
        Self::new_unchecked(Complex::<T>::one())
    }

    #[alias(from_angle)]
    fn new(angle: T) -> Self {
        Self::new_unchecked(Complex::cis(angle))
    }

    fn angle(&self) -> T {
        self.as_ref().arg()
    }

    #[alias(conjugate)]
    fn inverse(&self) -> Self {
        Self::new_unchecked(self.as_ref().conj())
    }

    fn to_rotation_matrix(&self) -> Rotation2<T> {
        Rotation2::<T>::from_matrix_unchecked(Matrix2::new(self.re, -self.im, self.im, self.re))
    }
}

impl<T> Mul for UnitComplex<T> {
    #[alias(transform_point)]
    fn mul(&self, rhs: &Point<T, 2>) -> Point<T, 2> {
        Point { coords: self * rhs.coords }
    }

    fn mul(&self, rhs: &Unit<SVector<T, 2>>) -> Unit<SVector<T, 2>> {
        Unit::new_unchecked(self * rhs.as_ref())
    }

    fn mul(&self, rhs: &Self) -> Self {
        Self::new_unchecked(self.as_ref() * rhs.as_ref())
    }

    #[alias(transform_vector)]
    fn mul(&self, rhs: &View<T, U2, U1>) -> Vector2<T> {
        let turned = self.as_ref() * Complex::new(rhs[0], rhs[1]);
        Vector2::new(turned.re, turned.im)
    }
}

impl<T, const D: usize> Rotation<T, D> {
    fn from_matrix_unchecked(matrix: SMatrix<T, D, D>) -> Self {
        model::build::<Self>((), |out| out.items[0] = matrix)
    }

    fn identity() -> Self {
        Self::from_matrix_unchecked(SMatrix::<T, D, D>::identity())
    }

    fn matrix(&self) -> &SMatrix<T, D, D> {
        &self.items[0]
    }

    fn into_inner(&self) -> SMatrix<T, D, D> {
        self.items[0]
    }

    #[alias(transpose)]
    fn inverse(&self) -> Self {
        Self::from_matrix_unchecked(self.matrix().transpose())
    }

    fn inverse_transform_vector(&self, vector: &SVector<T, D>) -> SVector<T, D> {
        self.matrix().tr_mul(vector)
    }

    fn inverse_transform_point(&self, point: &Point<T, D>) -> Point<T, D> {
        Point { coords: self.matrix().tr_mul(&point.coords) }
    }
}

impl<T, const D: usize> Index for Rotation<T, D> {
    fn index(&self, at: (usize, usize)) -> &T {
        &self.items[0][at]
    }
}

impl<T, const D: usize> Mul for Rotation<T, D> {
    #[alias(transform_point)]
    fn mul(&self, rhs: &Point<T, D>) -> Point<T, D> {
        Point { coords: self * rhs.coords }
    }

    fn mul(&self, rhs: &Unit<SVector<T, D>>) -> Unit<SVector<T, D>> {
        Unit::new_unchecked(self * rhs.as_ref())
    }

    fn mul(&self, rhs: &Self) -> Self {
        Self::from_matrix_unchecked(self.matrix() * rhs.matrix())
    }

    #[alias(transform_vector)]
    fn mul<R, C>(&self, rhs: &View<T, R, C>) -> OMatrix<T, Const<D>, C> {
        self.matrix() * rhs
    }

    fn mul<R, C>(lhs: &View<T, R, C>, rhs: &Self) -> OMatrix<T, R, Const<D>> {
        lhs * rhs.matrix()
    }
}

impl<T, const D: usize> MulAssign for Rotation<T, D> {
    fn mul_assign(&mut self, rhs: &Self) {
        *self = *self * rhs;
    }
}

impl<T> Rotation2<T> {
    fn new(angle: T) -> Self {
        UnitComplex::<T>::new(angle).to_rotation_matrix()
    }

    fn angle(&self) -> T {
        self[(1, 0)].atan2(self[(0, 0)])
    }
}

impl<T> Rotation3<T> {
    fn near_identity(model: &Matrix3<T>) -> Self {
        Self::from_matrix_unchecked(
            Matrix3::<T>::identity().zip_map(model, |exact, item| model::tied(exact, item)),
        )
    }

    #[alias(from_scaled_axis)]
    fn new<R>(rotation: &View<T, R, U1>) -> Self {
        let angle = rotation.norm();
        if angle == 0.0 {
            let turn = rotation.cross_matrix();
            Self::near_identity(&(turn * (1.0 - rotation.norm_squared() / 6.0) + turn * turn * 0.5))
        } else {
            Self::from_matrix_unchecked(Self::about(&(rotation / angle), angle))
        }
    }

    fn from_axis_angle(axis: &UnitVector3<T>, angle: T) -> Self {
        let matrix = Self::about(axis.as_ref(), angle);
        if angle == 0.0 { Self::near_identity(&matrix) } else { Self::from_matrix_unchecked(matrix) }
    }

    /// Rodrigues' formula.
    fn about(axis: &Vector3<T>, angle: T) -> Matrix3<T> {
        let (x, y, z, (sin, cos)) = (axis.x, axis.y, axis.z, angle.sin_cos());
        let (along, both) = (|a: T| a * a + (1.0 - a * a) * cos, |a: T, b: T| a * b * (1.0 - cos));
        Matrix3::<T>::by_rows(
            3,
            3,
            &[
                along(x),
                both(x, y) - z * sin,
                both(x, z) + y * sin,
                both(x, y) + z * sin,
                along(y),
                both(y, z) - x * sin,
                both(x, z) - y * sin,
                both(y, z) + x * sin,
                along(z),
            ],
        )
    }

    fn from_euler_angles(roll: T, pitch: T, yaw: T) -> Self {
        let [(sin_x, cos_x), (sin_y, cos_y), (sin_z, cos_z)] =
            [roll, pitch, yaw].map(|angle| angle.sin_cos());
        Self::from_matrix_unchecked(Matrix3::<T>::by_rows(
            3,
            3,
            &[
                cos_z * cos_y,
                cos_z * sin_y * sin_x - sin_z * cos_x,
                cos_z * sin_y * cos_x + sin_z * sin_x,
                sin_z * cos_y,
                sin_z * sin_y * sin_x + cos_z * cos_x,
                sin_z * sin_y * cos_x - cos_z * sin_x,
                -sin_y,
                cos_y * sin_x,
                cos_y * cos_x,
            ],
        ))
    }
}
