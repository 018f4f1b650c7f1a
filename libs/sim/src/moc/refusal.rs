//! The agent's errors, and how they travel.

use prost::Message;
use rackwright_moc::wire::{self, ErrorCode};
use tonic::{Code, Status};

pub type Outcome<T = ()> = Result<T, wire::Error>;

pub fn refusal(code: ErrorCode, message: impl Into<String>) -> wire::Error {
    wire::Error { code: code.into(), message: message.into() }
}

pub fn require(holds: bool, code: ErrorCode, message: impl Into<String>) -> Outcome {
    if holds { Ok(()) } else { Err(refusal(code, message)) }
}

pub fn to_status(error: wire::Error) -> Status {
    let code = match error.code() {
        ErrorCode::NotFound => Code::NotFound,
        ErrorCode::AlreadyExists => Code::AlreadyExists,
        _ => Code::Unknown,
    };
    let detail = prost_types::Any {
        type_url: "type.googleapis.com/moc.Error".into(),
        value: error.encode_to_vec(),
    };
    let message = error.message;
    let rich =
        tonic_types::Status { code: code.into(), message: message.clone(), details: vec![detail] };
    Status::with_details(code, message, rich.encode_to_vec().into())
}
