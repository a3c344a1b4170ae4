// num-complex. A complex number is a pair of real ones, and so are its tangent and its adjoint.

#[stands_for(__rt::num_complex::Complex)]
pub struct Complex<T> {
    re: T,
    im: T,
}

pub type Complex32 = Complex<f32>;
pub type Complex64 = Complex<f64>;

pub fn c32(re: f32, im: f32) -> Complex32 {
    Complex { re, im }
}

pub fn c64(re: f64, im: f64) -> Complex64 {
    Complex { re, im }
}

impl<T> Complex<T> {
    fn new(re: T, im: T) -> Self {
        Complex { re, im }
    }

    fn zero() -> Self {
        Self::new(0.0, 0.0)
    }

    fn one() -> Self {
        Self::new(1.0, 0.0)
    }

    fn i() -> Self {
        Self::new(0.0, 1.0)
    }

    fn from_polar(radius: T, angle: T) -> Self {
        Self::new(radius * angle.cos(), radius * angle.sin())
    }

    fn cis(angle: T) -> Self {
        Self::new(angle.cos(), angle.sin())
    }

    fn re(&self) -> T {
        self.re
    }

    fn im(&self) -> T {
        self.im
    }

    fn conj(&self) -> Self {
        Self::new(self.re, -self.im)
    }

    fn norm_sqr(&self) -> T {
        self.re * self.re + self.im * self.im
    }

    #[alias(abs)]
    fn norm(&self) -> T {
        self.re.hypot(self.im)
    }

    fn l1_norm(&self) -> T {
        self.re.abs() + self.im.abs()
    }

    fn arg(&self) -> T {
        self.im.atan2(self.re)
    }

    fn to_polar(&self) -> (T, T) {
        (self.norm(), self.arg())
    }

    fn scale(&self, factor: T) -> Self {
        self * factor
    }

    fn unscale(&self, divisor: T) -> Self {
        self / divisor
    }

    fn inv(&self) -> Self {
        self.conj() / self.norm_sqr()
    }

    fn finv(&self) -> Self {
        self.conj() / self.norm() / self.norm()
    }

    fn fdiv(&self, divisor: &Self) -> Self {
        self * divisor.finv()
    }
}

impl<T> From for Complex<T> {
    fn from(re: T) -> Self {
        Self::new(re, 0.0)
    }
}

impl<T> Neg for Complex<T> {
    fn neg(&self) -> Self {
        Self::new(-self.re, -self.im)
    }
}

impl<T> Add for Complex<T> {
    fn add(&self, rhs: &Self) -> Self {
        Self::new(self.re + rhs.re, self.im + rhs.im)
    }

    fn add(&self, rhs: T) -> Self {
        Self::new(self.re + rhs, self.im)
    }

    fn add(lhs: T, rhs: &Self) -> Self {
        rhs + lhs
    }
}

impl<T> Sub for Complex<T> {
    fn sub(&self, rhs: &Self) -> Self {
        Self::new(self.re - rhs.re, self.im - rhs.im)
    }

    fn sub(&self, rhs: T) -> Self {
        Self::new(self.re - rhs, self.im)
    }

    fn sub(lhs: T, rhs: &Self) -> Self {
        Self::new(lhs - rhs.re, 0.0 - rhs.im)
    }
}

// A factor of unknown type is most likely real, so that case comes first.
impl<T> Mul for Complex<T> {
    fn mul(&self, rhs: T) -> Self {
        Self::new(self.re * rhs, self.im * rhs)
    }

    fn mul(lhs: T, rhs: &Self) -> Self {
        rhs * lhs
    }

    fn mul(&self, rhs: &Self) -> Self {
        Self::new(self.re * rhs.re - self.im * rhs.im, self.re * rhs.im + self.im * rhs.re)
    }
}

impl<T> Div for Complex<T> {
    fn div(&self, rhs: T) -> Self {
        Self::new(self.re / rhs, self.im / rhs)
    }

    fn div(lhs: T, rhs: &Self) -> Self {
        let quotient = rhs * lhs / rhs.norm_sqr();
        Self::new(quotient.re, 0.0 - quotient.im)
    }

    fn div(&self, rhs: &Self) -> Self {
        Self::new(self.re * rhs.re + self.im * rhs.im, self.im * rhs.re - self.re * rhs.im) / rhs.norm_sqr()
    }
}

impl<T, Other> AddAssign for Complex<T> {
    fn add_assign(&mut self, rhs: Other) {
        *self = *self + rhs;
    }
}

impl<T, Other> SubAssign for Complex<T> {
    fn sub_assign(&mut self, rhs: Other) {
        *self = *self - rhs;
    }
}

impl<T, Other> MulAssign for Complex<T> {
    fn mul_assign(&mut self, rhs: Other) {
        *self = *self * rhs;
    }
}

impl<T, Other> DivAssign for Complex<T> {
    fn div_assign(&mut self, rhs: Other) {
        *self = *self / rhs;
    }
}

impl<T> Sum for Complex<T> {
    fn sum(terms: impl Iterator) -> Self {
        terms.fold(Self::zero(), |sum, term| sum + term)
    }
}

impl<T> Product for Complex<T> {
    fn product(factors: impl Iterator) -> Self {
        factors.fold(Self::one(), |product, factor| product * factor)
    }
}

// Several of these take special paths on the axes, along which their derivatives would be lost. Their values therefore
// come from the crate, and their derivatives from a formula that holds on both sides.
impl<T> Complex<T> {
    fn valued(&self, exact: Self) -> Self {
        Self::new(model::tied(exact.re, self.re), model::tied(exact.im, self.im))
    }

    fn exp(&self) -> Self {
        if self.re.is_finite() {
            Self::from_polar(self.re.exp(), self.im)
        } else {
            __rt::num_complex::Complex::<T>::exp(stop_gradient(*self))
        }
    }

    fn ln(&self) -> Self {
        Self::new(self.norm().ln(), self.arg())
    }

    fn log(&self, base: T) -> Self {
        Self::new(self.norm().log(base), self.arg() / base.ln())
    }

    fn expf(&self, base: T) -> Self {
        Self::from_polar(base.powf(self.re), self.im * base.ln())
    }

    fn polar_power(&self, exponent: T) -> Self {
        Self::from_polar(self.norm().powf(exponent), self.arg() * exponent)
    }

    fn sqrt(&self) -> Self {
        self.polar_power(0.5).valued(__rt::num_complex::Complex::<T>::sqrt(*self))
    }

    fn cbrt(&self) -> Self {
        self.polar_power(1.0 / 3.0).valued(__rt::num_complex::Complex::<T>::cbrt(*self))
    }

    fn powf(&self, exponent: T) -> Self {
        self.polar_power(exponent).valued(__rt::num_complex::Complex::<T>::powf(*self, exponent))
    }

    fn powc(&self, exponent: &Self) -> Self {
        (exponent * self.ln()).exp().valued(__rt::num_complex::Complex::<T>::powc(*self, *exponent))
    }

    fn repeated_squares(&self, exponent: u32) -> Self {
        let (mut power, mut square, mut rest) = (Self::one(), *self, exponent);
        while rest > 0 {
            if rest % 2 == 1 {
                power *= square;
            }
            rest /= 2;
            if rest > 0 {
                square = square * square;
            }
        }
        power
    }

    fn powu(&self, exponent: u32) -> Self {
        self.repeated_squares(exponent).valued(__rt::num_complex::Complex::<T>::powu(self, exponent))
    }

    fn powi(&self, exponent: i32) -> Self {
        let base = if exponent < 0 { self.inv() } else { *self };
        base.powu(exponent.unsigned_abs())
    }

    fn sin(&self) -> Self {
        Self::new(self.re.sin() * self.im.cosh(), self.re.cos() * self.im.sinh())
    }

    fn cos(&self) -> Self {
        Self::new(self.re.cos() * self.im.cosh(), -self.re.sin() * self.im.sinh())
    }

    fn sinh(&self) -> Self {
        Self::new(self.re.sinh() * self.im.cos(), self.re.cosh() * self.im.sin())
    }

    fn cosh(&self) -> Self {
        Self::new(self.re.cosh() * self.im.cos(), self.re.sinh() * self.im.sin())
    }

    fn tan(&self) -> Self {
        (self.sin() / self.cos()).valued(__rt::num_complex::Complex::<T>::tan(*self))
    }

    fn tanh(&self) -> Self {
        (self.sinh() / self.cosh()).valued(__rt::num_complex::Complex::<T>::tanh(*self))
    }

    fn asinh(&self) -> Self {
        (self + (self * self + 1.0).sqrt()).ln().valued(__rt::num_complex::Complex::<T>::asinh(*self))
    }

    fn acosh(&self) -> Self {
        (self + (self + 1.0).sqrt() * (self - 1.0).sqrt())
            .ln()
            .valued(__rt::num_complex::Complex::<T>::acosh(*self))
    }

    fn atanh(&self) -> Self {
        (((1.0 + self).ln() - (1.0 - self).ln()) * 0.5).valued(__rt::num_complex::Complex::<T>::atanh(*self))
    }

    /// The product with `i`, exactly.
    fn turned(&self) -> Self {
        Self::new(-self.im, self.re)
    }

    fn asin(&self) -> Self {
        (-(self.turned() + (Self::one() - self * self).sqrt()).ln().turned())
            .valued(__rt::num_complex::Complex::<T>::asin(*self))
    }

    fn acos(&self) -> Self {
        (-self.asin()).valued(__rt::num_complex::Complex::<T>::acos(*self))
    }

    fn atan(&self) -> Self {
        (-self.turned().atanh().turned()).valued(__rt::num_complex::Complex::<T>::atan(*self))
    }
}
