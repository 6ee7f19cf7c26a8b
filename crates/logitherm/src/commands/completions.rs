use clap::CommandFactory;
use clap_complete::Shell;
use logitherm_core::Result;

use crate::console::Console;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Arguments {
    pub fn run(self, console: &Console) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut crate::Arguments::command(),
            "logitherm",
            &mut script,
        );
        console.show(&String::from_utf8_lossy(&script), ToString::to_string)
    }
}
