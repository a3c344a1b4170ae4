// libm's functions of `f64`. Those of `f32` are made from these.

#[differentiate(partials(x = 1.128_379_167_095_512_6 * exp(-x * x)))]
pub fn erf(x: f64) -> f64 {
    __rt::libm::erf(x)
}

#[differentiate(partials(x = -1.128_379_167_095_512_6 * exp(-x * x)))]
pub fn erfc(x: f64) -> f64 {
    __rt::libm::erfc(x)
}

#[differentiate(partials(x = polygamma(0, x)))]
pub fn lgamma(x: f64) -> f64 {
    __rt::libm::lgamma(x)
}

#[differentiate(partials(x = tgamma(x) * polygamma(0, x)))]
pub fn tgamma(x: f64) -> f64 {
    __rt::libm::tgamma(x)
}

#[differentiate(partials(x = -j1(x)))]
pub fn j0(x: f64) -> f64 {
    __rt::libm::j0(x)
}

#[differentiate(partials(x = 0.5 * (j0(x) - jn(2, x))))]
pub fn j1(x: f64) -> f64 {
    __rt::libm::j1(x)
}

#[differentiate(partials(x = -y1(x)))]
pub fn y0(x: f64) -> f64 {
    __rt::libm::y0(x)
}

#[differentiate(partials(x = 0.5 * (y0(x) - yn(2, x))))]
pub fn y1(x: f64) -> f64 {
    __rt::libm::y1(x)
}

#[differentiate(partials(x = 0.5 * (jn(n - 1, x) - jn(n + 1, x))))]
pub fn jn(n: i32, x: f64) -> f64 {
    __rt::libm::jn(n, x)
}

#[differentiate(partials(x = 0.5 * (yn(n - 1, x) - yn(n + 1, x))))]
pub fn yn(n: i32, x: f64) -> f64 {
    __rt::libm::yn(n, x)
}

#[differentiate(partials(x = polygamma(order + 1, x)))]
fn polygamma(order: i32, x: f64) -> f64 {
    __rt::libm::derivative_of_digamma(order, x)
}

#[differentiate(partials(x = exp(x)))]
pub fn exp(x: f64) -> f64 {
    __rt::libm::exp(x)
}

#[differentiate(partials(x = 0.693_147_180_559_945_3 * exp2(x)))]
pub fn exp2(x: f64) -> f64 {
    __rt::libm::exp2(x)
}

#[differentiate(partials(x = 2.302_585_092_994_046 * exp10(x)))]
pub fn exp10(x: f64) -> f64 {
    __rt::libm::exp10(x)
}

#[differentiate(partials(x = exp(x)))]
pub fn expm1(x: f64) -> f64 {
    __rt::libm::expm1(x)
}

#[differentiate(partials(x = 1.0 / x))]
pub fn log(x: f64) -> f64 {
    __rt::libm::log(x)
}

#[differentiate(partials(x = 1.0 / (1.0 + x)))]
pub fn log1p(x: f64) -> f64 {
    __rt::libm::log1p(x)
}

#[differentiate(partials(x = 1.442_695_040_888_963_4 / x))]
pub fn log2(x: f64) -> f64 {
    __rt::libm::log2(x)
}

#[differentiate(partials(x = 0.434_294_481_903_251_8 / x))]
pub fn log10(x: f64) -> f64 {
    __rt::libm::log10(x)
}

#[differentiate(partials(x = 1.0 / (3.0 * cbrt(x) * cbrt(x))))]
pub fn cbrt(x: f64) -> f64 {
    __rt::libm::cbrt(x)
}

#[differentiate(partials(x = cos(x)))]
pub fn sin(x: f64) -> f64 {
    __rt::libm::sin(x)
}

#[differentiate(partials(x = -sin(x)))]
pub fn cos(x: f64) -> f64 {
    __rt::libm::cos(x)
}

#[differentiate(partials(x = 1.0 + tan(x) * tan(x)))]
pub fn tan(x: f64) -> f64 {
    __rt::libm::tan(x)
}

#[differentiate(partials(x = 1.0 / sqrt((1.0 - x) * (1.0 + x))))]
pub fn asin(x: f64) -> f64 {
    __rt::libm::asin(x)
}

#[differentiate(partials(x = -1.0 / sqrt((1.0 - x) * (1.0 + x))))]
pub fn acos(x: f64) -> f64 {
    __rt::libm::acos(x)
}

#[differentiate(partials(x = 1.0 / (1.0 + x * x)))]
pub fn atan(x: f64) -> f64 {
    __rt::libm::atan(x)
}

#[differentiate(partials(x = cosh(x)))]
pub fn sinh(x: f64) -> f64 {
    __rt::libm::sinh(x)
}

#[differentiate(partials(x = sinh(x)))]
pub fn cosh(x: f64) -> f64 {
    __rt::libm::cosh(x)
}

#[differentiate(partials(x = 1.0 / cosh(x) / cosh(x)))]
pub fn tanh(x: f64) -> f64 {
    __rt::libm::tanh(x)
}

#[differentiate(partials(x = 1.0 / hypot(x, 1.0)))]
pub fn asinh(x: f64) -> f64 {
    __rt::libm::asinh(x)
}

#[differentiate(partials(x = 1.0 / sqrt(x - 1.0) / sqrt(x + 1.0)))]
pub fn acosh(x: f64) -> f64 {
    __rt::libm::acosh(x)
}

#[differentiate(partials(x = 1.0 / ((1.0 - x) * (1.0 + x))))]
pub fn atanh(x: f64) -> f64 {
    __rt::libm::atanh(x)
}

#[differentiate(partials(y = x / hypot(x, y) / hypot(x, y), x = -y / hypot(x, y) / hypot(x, y)))]
pub fn atan2(y: f64, x: f64) -> f64 {
    __rt::libm::atan2(y, x)
}

#[differentiate(partials(x = share(x, hypot(x, y)), y = share(y, hypot(x, y))))]
pub fn hypot(x: f64, y: f64) -> f64 {
    __rt::libm::hypot(x, y)
}

fn share(side: f64, length: f64) -> f64 {
    if length == 0.0 { 0.0 } else { side / length }
}

/// The power rule of std's `powf` already holds at every base.
pub fn pow(x: f64, y: f64) -> f64 {
    model::tied(__rt::libm::pow(x, y), x.powf(y))
}

pub fn sincos(x: f64) -> (f64, f64) {
    let (sine, cosine): (f64, f64) = __rt::libm::sincos(x);
    (model::tied(sine, sin(x)), model::tied(cosine, cos(x)))
}

// These are exact, and so equal std's.

pub fn sqrt(x: f64) -> f64 {
    x.sqrt()
}

pub fn fabs(x: f64) -> f64 {
    x.abs()
}

pub fn floor(x: f64) -> f64 {
    x.floor()
}

pub fn ceil(x: f64) -> f64 {
    x.ceil()
}

pub fn round(x: f64) -> f64 {
    x.round()
}

pub fn rint(x: f64) -> f64 {
    x.round_ties_even()
}

pub fn trunc(x: f64) -> f64 {
    x.trunc()
}

pub fn fmax(x: f64, y: f64) -> f64 {
    x.max(y)
}

pub fn fmin(x: f64, y: f64) -> f64 {
    x.min(y)
}

pub fn fmod(x: f64, y: f64) -> f64 {
    x % y
}

pub fn copysign(x: f64, y: f64) -> f64 {
    x.copysign(y)
}

pub fn fma(x: f64, y: f64, z: f64) -> f64 {
    x.mul_add(y, z)
}
