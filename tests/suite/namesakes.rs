//! Types, traits and methods of one name in several modules. Each call has to find its own.

/// The methods of each module multiply by its factor.
macro_rules! expect_factor {
    ($($module:ident $factor:literal),*) => {$(
        assert_eq!($module::by_trait_tangent(1.0, 1.0), ($factor, $factor));
        assert_eq!($module::by_default_tangent(1.0, 1.0), ($factor * $factor, $factor * $factor));
        assert_eq!($module::by_path_tangent(1.0, 1.0), ($factor, $factor));
        assert_eq!($module::underived_tangent(1.0, 1.0), (4.0 * $factor, 4.0 * $factor));
    )*};
}

#[differentiate::differentiate]
mod whole {
    trait Model {
        fn eval(&self, x: f64) -> f64;
        fn twice(&self, x: f64) -> f64 {
            self.eval(self.eval(x))
        }
    }

    #[derive(differentiate::Differentiable)]
    struct Line(f64);

    impl Model for Line {
        fn eval(&self, x: f64) -> f64 {
            2.0 * x
        }
    }

    struct Local {
        x: f64,
    }

    impl Local {
        fn new(x: f64) -> Self {
            Self { x: 3.0 * x }
        }

        fn value(&self) -> f64 {
            2.0 * self.x
        }
    }

    #[differentiate(tangent)]
    pub fn by_trait(x: f64) -> f64 {
        Line(x).eval(x)
    }

    #[differentiate(tangent)]
    pub fn by_default(x: f64) -> f64 {
        Line(x).twice(x)
    }

    #[differentiate(tangent)]
    pub fn by_path(x: f64) -> f64 {
        Model::eval(&Line(x), x)
    }

    #[differentiate(tangent)]
    pub fn underived(x: f64) -> f64 {
        Local::new(x).value() + Local { x }.value()
    }
}

mod apart {
    use differentiate::differentiate;

    #[differentiate]
    trait Model {
        fn eval(&self, x: f64) -> f64;
        fn twice(&self, x: f64) -> f64 {
            self.eval(self.eval(x))
        }
    }

    #[derive(differentiate::Differentiable)]
    struct Line(f64);

    #[differentiate]
    impl Model for Line {
        fn eval(&self, x: f64) -> f64 {
            5.0 * x
        }
    }

    struct Local {
        x: f64,
    }

    #[differentiate]
    impl Local {
        fn new(x: f64) -> Self {
            Self { x: 3.0 * x }
        }

        fn value(&self) -> f64 {
            5.0 * self.x
        }
    }

    #[differentiate(tangent)]
    pub fn by_trait(x: f64) -> f64 {
        Line(x).eval(x)
    }

    #[differentiate(tangent)]
    pub fn by_default(x: f64) -> f64 {
        Line(x).twice(x)
    }

    #[differentiate(tangent)]
    pub fn by_path(x: f64) -> f64 {
        Model::eval(&Line(x), x)
    }

    #[differentiate(tangent)]
    pub fn underived(x: f64) -> f64 {
        Local::new(x).value() + Local { x }.value()
    }
}

mod also_apart {
    use differentiate::differentiate;

    #[differentiate]
    trait Model {
        fn eval(&self, x: f64) -> f64;
        fn twice(&self, x: f64) -> f64 {
            self.eval(self.eval(x))
        }
    }

    #[derive(differentiate::Differentiable)]
    struct Line(f64);

    #[differentiate]
    impl Model for Line {
        fn eval(&self, x: f64) -> f64 {
            7.0 * x
        }
    }

    struct Local {
        x: f64,
    }

    #[differentiate]
    impl Local {
        fn new(x: f64) -> Self {
            Self { x: 3.0 * x }
        }

        fn value(&self) -> f64 {
            7.0 * self.x
        }
    }

    #[differentiate(tangent)]
    pub fn by_trait(x: f64) -> f64 {
        Line(x).eval(x)
    }

    #[differentiate(tangent)]
    pub fn by_default(x: f64) -> f64 {
        Line(x).twice(x)
    }

    #[differentiate(tangent)]
    pub fn by_path(x: f64) -> f64 {
        Model::eval(&Line(x), x)
    }

    #[differentiate(tangent)]
    pub fn underived(x: f64) -> f64 {
        Local::new(x).value() + Local { x }.value()
    }
}

#[test]
fn each_module_has_its_own_methods() {
    expect_factor!(whole 2.0, apart 5.0, also_apart 7.0);
}
