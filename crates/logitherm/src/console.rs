//! Results go to standard output; progress and messages go to standard error.

use std::{
    io::Write,
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};
use logitherm_core::{Error, Observer, Result, Unit};
use serde::Serialize;

use crate::display::{BOLD, json_line, printable};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
/// How long a job has after Ctrl-C to stop by itself. Run files are sound either way.
const GRACE: Duration = Duration::from_secs(3);
/// Where no bar can be drawn, as in a log, progress is a line this often.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

pub struct Console {
    pub json: bool,
    stage: Mutex<Stage>,
}

struct Stage {
    bar: ProgressBar,
    logged: Instant,
}

/// A message that cannot be shown is no reason to fail.
fn say(message: &str) {
    let _ = writeln!(anstream::stderr(), "{message}");
}

impl Console {
    pub fn new(json: bool) -> Self {
        // This fails only where a handler is set already, which then keeps the signal.
        let _ = ctrlc::set_handler(|| {
            INTERRUPTED.store(true, Ordering::Relaxed);
            std::thread::sleep(GRACE);
            say(&format!("\n{BOLD}error:{BOLD:#} interrupted; any finished samples are kept"));
            std::process::exit(1);
        });
        Self {
            json,
            stage: Mutex::new(Stage { bar: ProgressBar::hidden(), logged: Instant::now() }),
        }
    }

    fn stage(&self) -> MutexGuard<'_, Stage> {
        self.stage.lock().expect("nothing panics while it draws")
    }

    /// Prints a job's result as JSON, or as `describe` puts it.
    pub fn show<T: Serialize>(
        &self,
        result: &T,
        describe: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        self.stage().bar.finish_and_clear();
        let written = if self.json {
            json_line(result).and_then(|line| std::io::stdout().write_all(line.as_bytes()))
        } else {
            writeln!(anstream::stdout(), "{}", describe(result).trim_end())
        };
        written.map_err(Error::Output)
    }

    /// Prints a piece of a result at once.
    pub fn print(&self, text: &str) -> Result<()> {
        self.stage().bar.finish_and_clear();
        let mut out = std::io::stdout().lock();
        out.write_all(text.as_bytes()).and_then(|()| out.flush()).map_err(Error::Output)
    }

    pub fn fail(&self, error: &Error) {
        self.stage().bar.finish_and_clear();
        let lines: Vec<String> = error.to_string().lines().map(printable).collect();
        say(&format!("{BOLD}error:{BOLD:#} {}", lines.join("\n")));
    }
}

impl Observer for Console {
    fn notice(&self, message: &str) {
        self.stage().bar.suspend(|| say(&format!("{BOLD}note:{BOLD:#} {}", printable(message))));
    }

    fn begin(&self, name: &str, unit: Unit, total: u64) {
        let amount = match unit {
            Unit::Bytes => "{decimal_bytes}/{decimal_total_bytes}",
            Unit::Tokens => "{percent}%",
            Unit::Items => "{human_pos}/{human_len}",
        };
        let style =
            ProgressStyle::with_template(&format!("{{msg}} {{wide_bar}} {amount}, {{eta}} left"));
        let bar = ProgressBar::new(total)
            .with_style(style.expect("the template is valid"))
            .with_message(printable(name));
        let mut stage = self.stage();
        stage.bar.finish_and_clear();
        bar.tick();
        *stage = Stage { bar, logged: Instant::now() };
    }

    fn advance(&self, units: u64) {
        let Stage { bar, logged } = &mut *self.stage();
        bar.inc(units);
        if bar.is_hidden() && bar.length().is_some() && logged.elapsed() > LOG_INTERVAL {
            *logged = Instant::now();
            say(&format!(
                "{}: {}%",
                bar.message(),
                100 * bar.position() / bar.length().unwrap_or(0).max(1)
            ));
        }
    }

    fn cancelled(&self) -> bool {
        INTERRUPTED.load(Ordering::Relaxed)
    }
}
