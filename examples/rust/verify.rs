//! Checks a file of BIP 340 signatures on the best device, and names those that are not valid.
//! A line is `key,message,signature`, in hex. Blank lines and those that start with # are skipped.
//!
//!     rustc --edition 2021 -O verify.rs -L "$(pkg-config --variable=libdir griffin)"
//!     ./verify signatures.csv

use std::ffi::{c_void, CStr};
use std::os::raw::c_char;
use std::process::ExitCode;
use std::ptr::{null, null_mut};

// What this program needs of griffin/griffin.h. bindgen can write all of it.
const UINT8: i32 = 4;
const INT64: i32 = 6;

#[repr(C)]
#[derive(Default)]
struct Device {
    kind: i32,
    index: i32,
}

#[repr(C)]
struct Tensor {
    data: *mut c_void,
    dtype: i32,
    rank: i32,
    shape: [i64; 8],
    strides: *const i64,
    device: Device,
}

/// The start of `griffin_ec_options`. The fields that are left out keep their defaults.
#[repr(C)]
struct Options {
    struct_size: usize,
    format: i32,
    verify: i32,
    devices: *const Device,
    device_count: i64,
}

#[link(name = "griffin")]
extern "C" {
    fn griffin_last_error() -> *const c_char;
    fn griffin_device_parse(name: *const c_char, device: &mut Device) -> i32;
    fn griffin_ec_row_message(status: u8) -> *const c_char;
    fn griffin_ec_verify_schnorr(
        keys: &Tensor,
        messages: &Tensor,
        offsets: &Tensor,
        signatures: &Tensor,
        status: &Tensor,
        options: &Options,
        workspace: *const c_void,
        stream: *mut c_void,
    ) -> i32;
}

/// The values must outlive the tensor's use.
fn tensor<T>(values: &mut [T], dtype: i32, extents: &[usize]) -> Tensor {
    assert_eq!(values.len(), extents.iter().product());
    Tensor {
        data: values.as_mut_ptr().cast(),
        dtype,
        rank: extents.len() as i32,
        shape: std::array::from_fn(|axis| extents.get(axis).map_or(0, |&extent| extent as i64)),
        strides: null(),
        device: Device::default(),
    }
}

fn check(status: i32) -> Result<(), String> {
    match status {
        0 => Ok(()),
        _ => Err(unsafe { CStr::from_ptr(griffin_last_error()) }.to_string_lossy().into()),
    }
}

fn from_hex(field: &str) -> Option<Vec<u8>> {
    let byte = |pair: &[u8]| {
        let digit = |place| char::from(*pair.get(place)?).to_digit(16);
        Some((digit(0)? * 16 + digit(1)?) as u8)
    };
    field.trim().trim_matches('"').as_bytes().chunks(2).map(byte).collect()
}

/// Returns how many signatures are not valid.
fn verify_file(path: &str) -> Result<usize, String> {
    let text = std::fs::read_to_string(path).map_err(|error| error.to_string())?;
    let (mut keys, mut messages, mut signatures) = (vec![], vec![], vec![]);
    let (mut offsets, mut lines) = (vec![0i64], vec![]);
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        if line.contains('\r') {
            return Err(format!("line {number} ends in a carriage return alone"));
        }
        if line.trim().is_empty() || line.starts_with('#') {
            continue;
        }
        match line.split([',', ';', '\t']).map(from_hex).collect::<Option<Vec<_>>>().as_deref() {
            Some([key, message, signature]) if key.len() == 32 && signature.len() == 64 => {
                keys.extend_from_slice(key);
                messages.extend_from_slice(message);
                signatures.extend_from_slice(signature);
            }
            _ => return Err(format!("line {number} is not 64 hex digits, a message in hex and 128 more, with commas between")),
        }
        offsets.push(messages.len() as i64);
        lines.push(number);
    }
    let (rows, bytes) = (lines.len(), messages.len());
    if rows == 0 {
        return Err("there are no signatures".into());
    }

    let mut device = Device::default();
    check(unsafe { griffin_device_parse("auto\0".as_ptr().cast(), &mut device) })?;
    let struct_size = std::mem::size_of::<Options>();
    let options = Options { struct_size, format: 0, verify: 0, devices: &device, device_count: 1 };
    let mut statuses = vec![0u8; rows];
    check(unsafe {
        griffin_ec_verify_schnorr(
            &tensor(&mut keys, UINT8, &[rows, 32]),
            &tensor(&mut messages, UINT8, &[bytes]),
            &tensor(&mut offsets, INT64, &[rows + 1]),
            &tensor(&mut signatures, UINT8, &[rows, 64]),
            &tensor(&mut statuses, UINT8, &[rows]),
            &options,
            null(),
            null_mut(),
        )
    })?;

    let mut invalid = 0;
    for (number, status) in lines.into_iter().zip(statuses).filter(|&(_, status)| status != 0) {
        let cause = unsafe { CStr::from_ptr(griffin_ec_row_message(status)) };
        println!("line {number}: {}", cause.to_string_lossy());
        invalid += 1;
    }
    println!("{} of {rows} signatures are valid", rows - invalid);
    Ok(invalid)
}

fn main() -> ExitCode {
    let outcome = match std::env::args().nth(1) {
        Some(path) => verify_file(&path).map_err(|cause| format!("{path}: {cause}")),
        None => Err("Usage: verify FILE".into()),
    };
    match outcome {
        Ok(invalid) => ExitCode::from(u8::from(invalid > 0)),
        Err(message) => {
            eprintln!("{message}");
            ExitCode::from(2)
        }
    }
}
