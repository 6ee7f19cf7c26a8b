//! Parallel work after a fork, as in a data loader.

use std::sync::OnceLock;

/// Does `work`, which may use rayon. A forked child has rayon's pool but none of its threads, so
/// there the calling thread does it all.
pub fn in_parallel<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static OWNER: OnceLock<u32> = OnceLock::new();
    if *OWNER.get_or_init(std::process::id) != std::process::id() {
        // This fails only where the thread has a pool of its own already.
        std::mem::forget(
            rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build(),
        );
    }
    work()
}
