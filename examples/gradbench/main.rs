//! A tool for [GradBench](https://github.com/gradbench/gradbench): one JSON message per line on stdin, and
//! one reply per line on stdout.
//!
//! ```text
//! echo '{"id": 0, "kind": "evaluate", "module": "hello", "function": "double", "input": 3}' |
//!     cargo run --release --example gradbench
//! ```

mod evals;
mod objectives;
mod protocol;

use protocol::{Reply, Request, Timer};
use serde::Deserialize;
use serde_json::Value;
use std::io::{self, BufRead, BufWriter, Write};

fn main() -> io::Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    for line in io::stdin().lock().split(b'\n') {
        let line = line?;
        if line.trim_ascii().is_empty() {
            continue;
        }
        serde_json::to_writer(&mut stdout, &answer(&line))?;
        writeln!(stdout)?;
        // The eval sends nothing more until it has read this reply.
        stdout.flush()?;
    }
    Ok(())
}

fn answer(line: &[u8]) -> Reply {
    // Parsed in two steps, so that the reply to a malformed message still carries its id.
    let message: Value = match serde_json::from_slice(line) {
        Ok(message) => message,
        Err(error) => return Reply::failure(format!("the line is not JSON: {error}")),
    };
    let reply =
        Request::deserialize(&message).map_err(|error| format!("malformed message: {error}")).and_then(serve);
    Reply { id: message["id"].clone(), ..reply.unwrap_or_else(Reply::failure) }
}

fn serve(request: Request) -> Result<Reply, String> {
    match request {
        Request::Start => Ok(Reply { tool: Some("differentiate"), ..Reply::default() }),
        Request::Define { module } => evals::module(&module).map(|_| Reply::success()),
        Request::Evaluate { module, function, input } => {
            let evaluate = evals::module(&module)?.function(&function)?;
            let invalid = |error| format!("invalid input for {module}: {error}");
            let mut timer = Timer::for_input(&input).map_err(invalid)?;
            let output = evaluate(&input, &mut timer).map_err(invalid)?;
            Reply::evaluated(output, timer)
        }
        Request::Other => Ok(Reply::default()),
    }
}
