#![cfg(unix)]

use crate::sandbox::Sandbox;

#[test]
fn bash_completes_a_flag() {
    let sandbox = Sandbox::new();
    sandbox.write("script", sandbox.ok("completions bash"));
    let typed = ". ./script; COMP_WORDS=(logitherm sweep --gu); COMP_CWORD=2; _logitherm logitherm --gu sweep; echo $COMPREPLY";
    assert_eq!(
        sandbox.program("/bin/bash").args(["-c", typed]).output().unwrap().stdout,
        b"--guard\n"
    );
}
