//! Small programs that are both compiled by rustc and lowered from this file's text.
//!
//! Each public one takes two slices of one length. Some panic on short ones, which the IR has to do too.

#![allow(clippy::needless_range_loop, clippy::explicit_counter_loop, clippy::manual_memcpy)]

pub fn straight_line(x: &[f64], y: &mut [f64]) -> f64 {
    y[0] = x[0] * y[0] + x[1].sin();
    y[1] /= x[2] - 3.0;
    -y[0] * y[1].exp()
}

pub fn element_wise(x: &[f64], y: &mut [f64]) -> f64 {
    let mut sum = 0.0;
    for i in 0..x.len() {
        y[i] = y[i] * x[i] + i as f64 * x[0];
        sum += y[i] * y[i];
        sum -= x[i];
    }
    sum
}

pub fn masked(x: &[f64], y: &mut [f64]) -> f64 {
    let mut sum = 0.0;
    for i in 0..x.len() {
        if x[i] > 1.0 && y[i] < 1.2 {
            y[i] *= (x[i] - 1.0).sqrt();
        } else {
            sum += x[i] * y[i];
        }
    }
    sum
}

pub fn prefix_product(x: &[f64], y: &mut [f64]) -> f64 {
    for i in 1..y.len() {
        y[i] = y[i - 1] * x[i];
    }
    0.0
}

pub fn shifted(x: &[f64], y: &mut [f64]) -> f64 {
    // Lanes are only safe on the longest input.
    let shift = y.len() / 4;
    for i in 0..y.len() - shift {
        y[i + shift] = y[i] * x[i];
    }
    0.0
}

pub fn backward_and_strided(x: &[f64], y: &mut [f64]) -> f64 {
    for i in (0..x.len()).rev() {
        y[i] += x[x.len() - 1 - i] * x[i];
    }
    for i in (1..x.len()).step_by(3) {
        y[i] *= y[i - 1];
    }
    0.0
}

pub fn past_the_end(x: &[f64], y: &mut [f64]) -> f64 {
    for i in 0..x.len() {
        y[i] *= x[i + 1];
    }
    0.0
}

pub fn polynomials(x: &[f64], y: &mut [f64]) -> f64 {
    let mut sum = 0.0;
    for i in 0..y.len() {
        let mut value = 0.0;
        for j in 0..x.len() / 4 {
            value = value * y[i] * 0.5 + x[j];
        }
        sum += value * value;
    }
    sum
}

pub fn scratch_vector(x: &[f64], y: &mut [f64]) -> f64 {
    let mut powers = vec![0.0; x.len() / 4];
    for i in 0..x.len() {
        for j in 0..powers.len() {
            powers[j] = x[i] * j as f64;
        }
        for j in 1..powers.len() {
            powers[j] += powers[j - 1] * y[i] * 0.5;
        }
        y[i] = powers[powers.len() - 1];
    }
    powers[0]
}

pub fn triangular(x: &[f64], y: &mut [f64]) -> f64 {
    let (rows, mut at) = (x.len().isqrt(), 0);
    for i in 0..rows {
        for j in i + 1..rows {
            y[j] += x[at] * y[i];
            at += 1;
        }
    }
    at as f64 * x[at]
}

pub fn counted_while(x: &[f64], y: &mut [f64]) -> f64 {
    let (mut i, mut product) = (1, 1.0);
    while i < x.len() {
        product *= x[i];
        y[i] = product;
        i += 3;
    }
    product * i as f64
}

pub fn quadratic_while(x: &[f64], y: &mut [f64]) -> f64 {
    let (mut at, mut step) = (0, 1);
    while at < x.len() {
        y[at] *= x[at] * y[0];
        at += step;
        step += 1;
    }
    step as f64
}

pub fn newton(x: &[f64], _: &mut [f64]) -> f64 {
    let mut root = x[0] + 3.0;
    while (root * root - x[0]).abs() > 1e-3 {
        root = 0.5 * (root + x[0] / root);
    }
    root
}

pub fn exits(x: &[f64], y: &mut [f64]) -> f64 {
    let mut sum = 0.0;
    'rows: for i in 0..x.len() {
        for j in 0..i {
            if x[j] < 0.7 {
                continue;
            }
            y[i] *= x[j];
            if j == 3 {
                continue 'rows;
            }
            if sum > 12.0 {
                break 'rows;
            }
            sum += y[i];
        }
        if i + 1 == x.len() {
            return sum * y[i];
        }
    }
    sum.sin()
}

pub fn log_sum_exp(x: &[f64], _: &mut [f64]) -> f64 {
    let mut top = x[0];
    for i in 1..x.len() {
        top = top.max(x[i]);
    }
    let mut sum = 0.0;
    for i in 0..x.len() {
        sum += (x[i] - top).exp();
    }
    sum.ln() + 2.0 * top
}

pub fn small_arrays(x: &[f64], y: &mut [f64]) -> f64 {
    let matrix = [[x[0], x[1]], [x[2], x[3]]];
    let (mut product, mut squares) = ([0.0; 2], 0.0_f64);
    for i in 0..2 {
        for j in 0..2 {
            product[i] += matrix[i][j] * y[j];
        }
        squares += product[i] * product[i];
    }
    squares.sqrt()
}

pub fn growing_vector(x: &[f64], y: &mut [f64]) -> f64 {
    let mut stack = vec![1.0];
    for i in 0..x.len() {
        stack.push(stack[stack.len() - 1] * x[i]);
        if i % 3 == 2 {
            y[i] *= stack.pop().unwrap();
        }
    }
    stack.resize(4, 0.5);
    stack[1] * stack[3]
}

pub fn nested_vectors(x: &[f64], y: &mut [f64]) -> f64 {
    let mut rows = vec![vec![1.0; 2]; 3];
    for i in 0..x.len() {
        rows[i % 3][i % 2] *= x[i];
        rows.swap(0, i % 3);
        y[i] = rows[0][0] * rows[1][1];
    }
    rows[2][0]
}

pub fn double_buffer(x: &[f64], y: &mut [f64]) -> f64 {
    let (mut old, mut new) = (x.to_vec(), vec![0.0; x.len()]);
    for _ in 0..3 {
        new.fill(0.5);
        for i in 1..x.len() {
            new[i] += old[i - 1] * old[i] * 0.5;
        }
        std::mem::swap(&mut old, &mut new);
    }
    y.copy_from_slice(&old);
    0.0
}

pub fn stages_of_a_step(x: &[f64], y: &mut [f64]) -> f64 {
    let (mut slope, mut halfway) = (vec![0.0; x.len()], vec![0.0; x.len()]);
    for _ in 0..x.len().min(3) {
        slope[0] = x[0];
        for i in 1..x.len() {
            slope[i] = x[i] * y[i - 1];
        }
        for i in 0..x.len() {
            halfway[i] = y[i] + 0.1 * slope[i];
        }
        slope[0] = x[0];
        for i in 1..x.len() {
            slope[i] = x[i] * halfway[i - 1];
        }
        for i in 0..x.len() {
            y[i] += 0.2 * slope[i];
        }
    }
    0.0
}

pub fn fused_past_the_end(x: &[f64], y: &mut [f64]) -> f64 {
    let mut short = [0.0; 20];
    for i in 0..x.len() {
        y[i] *= x[i];
    }
    for i in 0..x.len() {
        short[i] = y[i] * y[i];
    }
    short[3]
}

pub fn delayed(x: &[f64], y: &mut [f64]) -> f64 {
    let mut previous = x[0] * x[0];
    for i in 0..x.len() {
        let current = x[i] * y[i];
        y[i] = current * previous;
        previous = current;
    }
    previous
}

pub fn chosen_reference(x: &[f64], y: &mut [f64]) -> f64 {
    let (low, high) = y.split_at_mut(x.len() / 2);
    for i in 0..low.len() {
        let target = if x[i] > 1.0 { &mut low[i] } else { &mut high[i] };
        *target *= x[i];
    }
    0.0
}

pub fn scatter(x: &[f64], y: &mut [f64]) -> f64 {
    for i in 0..x.len() {
        y[(i * i + 1) % x.len()] *= x[i];
    }
    0.0
}

pub fn recursion_on_slices(x: &[f64], y: &mut [f64]) -> f64 {
    if x.len() < 2 {
        y[0] *= x[0];
        return y[0].sin();
    }
    let middle = x.len() / 2;
    let left = recursion_on_slices(&x[..middle], &mut y[..middle]);
    left * y[0] + recursion_on_slices(&x[middle..], &mut y[middle..])
}

pub fn two_patterns(x: &[f64], y: &mut [f64]) -> f64 {
    let fixed = [0.5, 1.5, 2.5];
    horner(x, 0.5, x.len()) * horner(&fixed, y[0], 3)
}

fn horner(coefficients: &[f64], at: f64, count: usize) -> f64 {
    if count == 0 { 0.0 } else { horner(coefficients, at, count - 1) * at + coefficients[count - 1] }
}

pub fn integers(x: &[f64], y: &mut [f64]) -> f64 {
    let mut state = 7_u32;
    for i in 0..x.len() {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223) ^ (state >> 3);
        let exponent = (state as i8 % 3) as i32;
        y[i] *= x[i].powi(exponent) + (i as i64 - 3).rem_euclid(4) as f64;
    }
    0.0
}

pub fn single_precision(x: &[f64], y: &mut [f64]) -> f64 {
    let mut sum = 0.1_f32;
    for i in 0..x.len() {
        sum += x[i] as f32 * y[i] as f32 * 0.1;
    }
    sum as f64
}

pub fn gathered(x: &[f64], y: &mut [f64]) -> f64 {
    let n = x.len();
    let links: Vec<usize> = (0..n).map(|i| i * i % n / 2).collect();
    let mut sum = 0.0;
    for i in 0..n {
        let stretch = x[links[i]] - x[(i + 1) % n];
        let energy = stretch * stretch / (1.0 + x[i] * x[i]) / (2.0 + x[i]).sqrt();
        y[links[i]] += energy * x[i];
        sum += energy * links[i] as f64;
    }
    sum
}

pub fn gathered_past_the_end(x: &[f64], y: &mut [f64]) -> f64 {
    for i in 0..x.len() {
        y[i] = x[i * i % 41] / (1.0 + y[i] * y[i]) / x[i];
    }
    0.0
}

pub fn packed(x: &[f64], y: &mut [f64]) -> f64 {
    let (width, mut sum) = (x.len().min(3), 0.0);
    let mut scores = vec![0.0; width];
    for i in 0..x.len() / 3 {
        for c in 0..width {
            let mut score = 0.0;
            for j in 0..width {
                score += (x[i * width + j] - y[c + j]).powi(2) * y[j];
            }
            scores[c] = score;
        }
        sum += scores[i % width] * scores[0];
    }
    sum
}

pub fn stencil(x: &[f64], y: &mut [f64]) -> f64 {
    for i in 2..x.len() {
        y[i] *= x[i - 2] * x[i] - 2.0 * x[i - 1];
    }
    0.0
}

pub fn all_pairs(x: &[f64], y: &mut [f64]) -> f64 {
    let mut sum = 0.0;
    for i in 0..x.len() {
        for j in 0..y.len() {
            if i != j && x[i] > y[j] {
                sum += (x[i] - y[j]).ln() * (x[i] - y[j]).powf(x[i] + 3.0);
            }
        }
    }
    sum
}

pub fn known_seeds(x: &[f64], y: &mut [f64]) -> f64 {
    let (squares, mut sum): (Vec<f64>, _) = (x.iter().map(|x| x * x).collect(), 1.0);
    let mut row = vec![0.0; y.len()];
    for i in 0..x.len().min(4) {
        let mut running = squares[i];
        for j in 0..y.len() {
            running = (running * y[j]).sin();
            row[j] = running;
        }
        let mut powers = vec![x[i]];
        for j in 0..i {
            powers.push(powers[j].sin() * row[j]);
        }
        if powers[i] > 0.5 {
            sum += powers[i].exp();
        }
    }
    -sum / (1.0 + x.len() as f64)
}

pub fn overwritten_after_the_sum(x: &[f64], y: &mut [f64]) -> f64 {
    let mut sum = 0.0;
    for i in 0..x.len() {
        sum += x[i] * y[i];
    }
    y.fill(2.0);
    sum
}

pub fn partly_refilled_scratch(x: &[f64], y: &mut [f64]) -> f64 {
    let (mut row, mut sum) = (y.to_vec(), 0.0);
    for i in 0..x.len() {
        for j in 0..y.len() / 2 {
            row[j] = x[j] * x[i];
        }
        row[i] *= row[y.len() - 1];
        sum += row[i].sin();
    }
    sum
}

pub fn branching_recursion(x: &[f64], y: &mut [f64]) -> f64 {
    2.0 * paths(x, x.len().min(5)) + y.len() as f64
}

fn paths(x: &[f64], depth: usize) -> f64 {
    if depth == 0 {
        return 1.0;
    }
    (0..depth).map(|k| x[k] * paths(x, k)).sum()
}

pub fn nearest(x: &[f64], y: &mut [f64]) -> f64 {
    let (width, mut sum) = (x.len().min(2), 0.0);
    for i in 0..x.len() / 2 {
        let mut least = 1e9_f64;
        for c in 0..y.len() / 5 {
            let distance: f64 = (0..width).map(|j| (x[i * width + j] - y[c * width + j]).powi(2)).sum();
            if distance < least {
                least = distance;
            }
        }
        sum += least.min(9.0) * x[i];
    }
    sum
}

pub fn asserted(x: &[f64], y: &mut [f64]) -> f64 {
    for i in 0..x.len() {
        assert!(x.len() != 6, "six");
        y[i] *= x[i] * (7 / (x.len() - 1)) as f64 + x[i];
    }
    0.0
}
