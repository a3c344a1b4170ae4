//! Runs on Linux's C library alone. If anything linked std, its panic handler would clash with the one here.
//!
//! `cargo rustc -p bare -- -C panic=abort` builds it.

#![no_std]
#![no_main]
#![deny(warnings)]

extern crate alloc;

mod cases;

use core::alloc::{GlobalAlloc, Layout};
use core::fmt::{self, Write};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[link(name = "c")]
unsafe extern "C" {
    safe fn abort() -> !;
    fn aligned_alloc(align: usize, size: usize) -> *mut u8;
    fn free(block: *mut u8);
    fn write(file: i32, bytes: *const u8, count: usize) -> isize;
}

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    cases::without_a_heap();
    HEAP.is_open.store(true, Relaxed);
    cases::with_a_heap();
    0
}

/// Fails every allocation until it is opened.
struct Heap {
    is_open: AtomicBool,
}

#[global_allocator]
static HEAP: Heap = Heap { is_open: AtomicBool::new(false) };

// SAFETY: the C library's allocator keeps the contract, and null is how an allocator refuses.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !self.is_open.load(Relaxed) {
            return core::ptr::null_mut();
        }
        unsafe { aligned_alloc(layout.align(), layout.pad_to_align().size()) }
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        unsafe { free(block) }
    }
}

struct Stderr;

impl Write for Stderr {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: the pointer and the count are those of one slice.
        unsafe { write(2, text.as_ptr(), text.len()) };
        Ok(())
    }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    let _ = writeln!(Stderr, "{info}");
    abort()
}

// The host's `core` and `alloc` were compiled to unwind, and refer to these two.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}

#[unsafe(no_mangle)]
extern "C" fn _Unwind_Resume() -> ! {
    abort()
}
