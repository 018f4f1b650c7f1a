//! The block device requests that no safe interface offers. Layouts and numbers are those of
//! linux/fs.h, linux/nvme_ioctl.h and scsi/sg.h.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::fs::File;
use std::ops::Range;
use std::time::Duration;
use std::{io, ptr};

use rustix::ioctl::{Ioctl, IoctlOutput, Opcode, ioctl, opcode};

use crate::{NvmeCommand, Transfer};

const BLKRRPART: Opcode = opcode::none(0x12, 95);
const BLKDISCARD: Opcode = opcode::none(0x12, 119);
const NVME_IOCTL_ADMIN_CMD: Opcode = opcode::read_write::<NvmeRequest>(b'N', 0x41);
const SG_IO: Opcode = 0x2285;

pub fn reread_partitions(disk: &File) -> io::Result<()> {
    // SAFETY: the request ignores its argument.
    unsafe { request(disk, BLKRRPART, &mut ()) }.map(drop)
}

pub fn discard(disk: &File, area: Range<u64>) -> io::Result<()> {
    // SAFETY: the request reads two 64-bit numbers.
    unsafe { request(disk, BLKDISCARD, &mut [area.start, area.end - area.start]) }.map(drop)
}

#[repr(C)]
#[derive(Default)]
struct NvmeRequest {
    opcode: u8,
    flags: u8,
    reserved: u16,
    namespace: u32,
    dwords_2_and_3: [u32; 2],
    metadata: u64,
    data: u64,
    metadata_length: u32,
    data_length: u32,
    dwords_10_to_15: [u32; 6],
    timeout_ms: u32,
    result: u32,
}

pub fn nvme_admin(disk: &File, command: NvmeCommand, reply: &mut [u8]) -> io::Result<()> {
    let mut argument = NvmeRequest {
        opcode: command.opcode,
        namespace: command.namespace,
        data: if reply.is_empty() { 0 } else { reply.as_mut_ptr().expose_provenance() as u64 },
        data_length: reply.len().try_into().map_err(io::Error::other)?,
        dwords_10_to_15: [command.dword10, 0, 0, 0, 0, 0],
        timeout_ms: milliseconds(command.limit),
        ..NvmeRequest::default()
    };
    // SAFETY: the argument is a struct nvme_passthru_cmd, whose one buffer is borrowed meanwhile.
    match unsafe { request(disk, NVME_IOCTL_ADMIN_CMD, &mut argument) }? {
        0 => Ok(()),
        status => Err(io::Error::other(format!("NVMe status {status:#x}"))),
    }
}

#[repr(C)]
#[derive(Default)]
struct ScsiRequest {
    interface: i32,
    direction: i32,
    command_length: u8,
    sense_capacity: u8,
    vector_count: u16,
    data_length: u32,
    data: usize,
    command: usize,
    sense: usize,
    timeout_ms: u32,
    flags: u32,
    pack_id: i32,
    user_pointer: usize,
    status: u8,
    masked_status: u8,
    message_status: u8,
    sense_length: u8,
    host_status: u16,
    driver_status: u16,
    residue: i32,
    duration_ms: u32,
    info: u32,
}

#[cfg(target_pointer_width = "64")]
const _: () = assert!(size_of::<NvmeRequest>() == 72 && size_of::<ScsiRequest>() == 88);

pub fn scsi(disk: &File, command: [u8; 16], data: Transfer<'_>, limit: Duration) -> io::Result<()> {
    const SOMETHING_ABNORMAL: u32 = 1;
    let (direction, data, length) = match data {
        Transfer::None => (-1, 0, 0),
        Transfer::ToDisk(bytes) => (-2, bytes.as_ptr().expose_provenance(), bytes.len()),
        Transfer::FromDisk(bytes) => (-3, bytes.as_mut_ptr().expose_provenance(), bytes.len()),
    };
    let mut sense = [0_u8; 32];
    let mut argument = ScsiRequest {
        interface: b'S'.into(),
        direction,
        command_length: command.len() as u8,
        sense_capacity: sense.len() as u8,
        data_length: length.try_into().map_err(io::Error::other)?,
        data,
        command: command.as_ptr().expose_provenance(),
        sense: sense.as_mut_ptr().expose_provenance(),
        timeout_ms: milliseconds(limit),
        ..ScsiRequest::default()
    };
    // SAFETY: the argument is a struct sg_io_hdr. Its three buffers outlive the call and have the
    // lengths that it states, and the kernel writes only to those that are mutable.
    unsafe { request(disk, SG_IO, &mut argument) }?;
    let ScsiRequest { info, status, host_status, sense_length, .. } = argument;
    if info & SOMETHING_ABNORMAL == 0 {
        return Ok(());
    }
    let sense = hex::encode(sense.get(..sense_length.into()).unwrap_or_default());
    Err(io::Error::other(format!(
        "SCSI status {status:#x}, adapter status {host_status:#x}, sense data [{sense}]"
    )))
}

fn milliseconds(limit: Duration) -> u32 {
    limit.as_millis().min(i32::MAX as u128) as u32
}

/// Returns what the system call does, which rustix's ready-made patterns discard.
///
/// # Safety
/// The argument, and any memory that it points to, must be what the opcode calls for.
unsafe fn request<T>(disk: &File, opcode: Opcode, argument: &mut T) -> io::Result<IoctlOutput> {
    struct Request(Opcode, *mut c_void);

    // SAFETY: the caller vouches for opcode and pointer, and the output is only a number.
    unsafe impl Ioctl for Request {
        type Output = IoctlOutput;
        const IS_MUTATING: bool = true;

        fn opcode(&self) -> Opcode {
            self.0
        }

        fn as_ptr(&mut self) -> *mut c_void {
            self.1
        }

        unsafe fn output_from_ptr(
            output: IoctlOutput,
            _: *mut c_void,
        ) -> rustix::io::Result<IoctlOutput> {
            Ok(output)
        }
    }

    // SAFETY: as above.
    Ok(unsafe { ioctl(disk, Request(opcode, ptr::from_mut(argument).cast())) }?)
}
