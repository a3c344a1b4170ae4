// Points, translations and isometries.

#[stands_for(__rt::nalgebra::Point)]
pub struct Point<T, const D: usize> {
    coords: SVector<T, D>,
}

#[stands_for(__rt::nalgebra::Translation)]
pub struct Translation<T, const D: usize> {
    vector: SVector<T, D>,
}

#[stands_for(__rt::nalgebra::Isometry)]
pub struct Isometry<T, R, const D: usize> {
    rotation: R,
    translation: Translation<T, D>,
}

pub type Point2<T> = Point<T, 2>;
pub type Point3<T> = Point<T, 3>;
pub type Translation2<T> = Translation<T, 2>;
pub type Translation3<T> = Translation<T, 3>;
pub type Isometry2<T> = Isometry<T, UnitComplex<T>, 2>;
pub type Isometry3<T> = Isometry<T, UnitQuaternion<T>, 3>;
pub type IsometryMatrix2<T> = Isometry<T, Rotation2<T>, 2>;
pub type IsometryMatrix3<T> = Isometry<T, Rotation3<T>, 3>;

pub fn point<T, const D: usize>(items: [T; D]) -> Point<T, D> {
    Point { coords: vector(items) }
}

pub fn distance<T, const D: usize>(from: &Point<T, D>, to: &Point<T, D>) -> T {
    (to - from).norm()
}

pub fn distance_squared<T, const D: usize>(from: &Point<T, D>, to: &Point<T, D>) -> T {
    (to - from).norm_squared()
}

pub fn center<T, const D: usize>(a: &Point<T, D>, b: &Point<T, D>) -> Point<T, D> {
    Point { coords: (a.coords + b.coords) * 0.5 }
}

impl<T, const D: usize> Point<T, D> {
    #[variadic]
    fn new(items: [T; D]) -> Self {
        point(items)
    }

    fn origin() -> Self {
        Point { coords: SVector::<T, D>::zeros() }
    }

    fn from_slice(items: &[T]) -> Self {
        Point { coords: SVector::<T, D>::by_columns(D, 1, items) }
    }

    fn map<U>(&self, map: impl FnMut(T) -> U) -> Point<U, D> {
        Point { coords: self.coords.map(map) }
    }

    #[alias(iter_mut)]
    fn iter(&self) -> impl Iterator {
        self.coords.iter()
    }

    fn lerp(&self, rhs: &Self, share: T) -> Self {
        Point { coords: self.coords.lerp(&rhs.coords, share) }
    }

    fn xy(&self) -> Point2<T> {
        Point { coords: self.coords.xy() }
    }
}

impl<T, const D: usize> From for Point<T, D> {
    fn from(coords: SVector<T, D>) -> Self {
        Point { coords }
    }

    fn from(items: [T; D]) -> Self {
        point(items)
    }
}

impl<T, const D: usize> Fields for Point<T, D> {
    fn x(&self) -> &T {
        &self.coords.items[0]
    }

    fn y(&self) -> &T {
        &self.coords.items[1]
    }

    fn z(&self) -> &T {
        &self.coords.items[2]
    }
}

impl<T, const D: usize> Index for Point<T, D> {
    fn index(&self, axis: usize) -> &T {
        &self.coords[axis]
    }
}

impl<T, const D: usize> Neg for Point<T, D> {
    fn neg(&self) -> Self {
        Point { coords: -self.coords }
    }
}

impl<T, const D: usize> Add for Point<T, D> {
    fn add(&self, rhs: &View<T, Const<D>, U1>) -> Self {
        Point { coords: self.coords + rhs }
    }
}

impl<T, const D: usize> Sub for Point<T, D> {
    fn sub(&self, rhs: &Self) -> SVector<T, D> {
        self.coords - rhs.coords
    }

    fn sub(&self, rhs: &View<T, Const<D>, U1>) -> Self {
        Point { coords: self.coords - rhs }
    }
}

impl<T, const D: usize> Mul for Point<T, D> {
    fn mul(&self, factor: T) -> Self {
        Point { coords: self.coords * factor }
    }

    fn mul(factor: T, rhs: &Self) -> Self {
        rhs * factor
    }

    fn mul<const R: usize>(matrix: &SMatrix<T, R, D>, rhs: &Self) -> Point<T, R> {
        Point { coords: matrix * rhs.coords }
    }
}

impl<T, const D: usize> Div for Point<T, D> {
    fn div(&self, divisor: T) -> Self {
        Point { coords: self.coords / divisor }
    }
}

impl<T, const D: usize> AddAssign for Point<T, D> {
    fn add_assign(&mut self, rhs: &View<T, Const<D>, U1>) {
        self.coords += rhs;
    }
}

impl<T, const D: usize> SubAssign for Point<T, D> {
    fn sub_assign(&mut self, rhs: &View<T, Const<D>, U1>) {
        self.coords -= rhs;
    }
}

impl<T, const D: usize> Translation<T, D> {
    #[variadic]
    fn new(items: [T; D]) -> Self {
        Translation { vector: vector(items) }
    }

    fn identity() -> Self {
        Translation { vector: SVector::<T, D>::zeros() }
    }

    fn inverse(&self) -> Self {
        Translation { vector: -self.vector }
    }
}

impl<T, const D: usize> From for Translation<T, D> {
    fn from(vector: SVector<T, D>) -> Self {
        Translation { vector }
    }
}

impl<T, const D: usize> Fields for Translation<T, D> {
    fn x(&self) -> &T {
        &self.vector.items[0]
    }

    fn y(&self) -> &T {
        &self.vector.items[1]
    }

    fn z(&self) -> &T {
        &self.vector.items[2]
    }
}

impl<T, const D: usize> Mul for Translation<T, D> {
    fn mul(&self, rhs: &Self) -> Self {
        Translation { vector: self.vector + rhs.vector }
    }

    #[alias(transform_point)]
    fn mul(&self, rhs: &Point<T, D>) -> Point<T, D> {
        rhs + self.vector
    }

    fn mul<R>(&self, rhs: &Isometry<T, R, D>) -> Isometry<T, R, D> {
        Isometry { rotation: rhs.rotation, translation: self * rhs.translation }
    }

    fn mul<V>(&self, rotation: &Unit<V>) -> Isometry<T, Unit<V>, D> {
        Isometry { rotation: *rotation, translation: *self }
    }

    fn mul(&self, rotation: &Rotation<T, D>) -> Isometry<T, Rotation<T, D>, D> {
        Isometry { rotation: *rotation, translation: *self }
    }
}

impl<T, R, const D: usize> Isometry<T, R, D> {
    fn from_parts(translation: Translation<T, D>, rotation: R) -> Self {
        Isometry { rotation, translation }
    }

    fn new<Angle>(vector: SVector<T, D>, angle: Angle) -> Self {
        Isometry { rotation: R::new(angle), translation: Translation { vector } }
    }

    fn identity() -> Self {
        Isometry { rotation: R::identity(), translation: Translation::<T, D>::identity() }
    }

    fn inverse(&self) -> Self {
        let rotation = self.rotation.inverse();
        Isometry { rotation, translation: Translation { vector: rotation * -self.translation.vector } }
    }

    fn inv_mul(&self, rhs: &Self) -> Self {
        let back = self.rotation.inverse();
        Isometry {
            rotation: back * rhs.rotation,
            translation: Translation { vector: back * (rhs.translation.vector - self.translation.vector) },
        }
    }

    fn inverse_transform_point(&self, point: &Point<T, D>) -> Point<T, D> {
        self.rotation.inverse_transform_point(&(point - self.translation.vector))
    }

    fn inverse_transform_vector(&self, vector: &SVector<T, D>) -> SVector<T, D> {
        self.rotation.inverse_transform_vector(vector)
    }
}

impl<T> Isometry3<T> {
    fn translation(x: T, y: T, z: T) -> Self {
        Translation3::new(x, y, z) * UnitQuaternion::<T>::identity()
    }

    fn rotation(angle: Vector3<T>) -> Self {
        Self::new(Vector3::<T>::zeros(), angle)
    }
}

impl<T, R, const D: usize> Mul for Isometry<T, R, D> {
    fn mul(&self, rhs: &Self) -> Self {
        self * rhs.translation * rhs.rotation
    }

    #[alias(transform_point)]
    fn mul(&self, rhs: &Point<T, D>) -> Point<T, D> {
        self.translation * (self.rotation * rhs)
    }

    #[alias(transform_vector)]
    fn mul(&self, rhs: &SVector<T, D>) -> SVector<T, D> {
        self.rotation * rhs
    }

    fn mul(&self, rhs: &Unit<SVector<T, D>>) -> Unit<SVector<T, D>> {
        self.rotation * rhs
    }

    fn mul(&self, rhs: &Translation<T, D>) -> Self {
        Isometry {
            rotation: self.rotation,
            translation: Translation { vector: self.translation.vector + self.rotation * rhs.vector },
        }
    }

    fn mul(&self, rhs: &R) -> Self {
        Isometry { rotation: self.rotation * rhs, translation: self.translation }
    }
}

impl<T, R, const D: usize> MulAssign for Isometry<T, R, D> {
    fn mul_assign(&mut self, rhs: &Self) {
        *self = *self * rhs;
    }
}
