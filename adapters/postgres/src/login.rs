//! Opens a connection: TLS if the grant says so, and the password.

use std::io::{Read, Write};

use bytes::BytesMut;
use esa_sdk::tcp::{Security, Stream};
use esa_sdk::{Context, Error, Result};
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use crate::failure::Refusal;
use crate::settings::Settings;
use crate::wire::Wire;

pub fn connect(settings: &Settings) -> Result<Wire> {
    let Settings { address, database, user, password, .. } = settings;
    let mut stream =
        Stream::connect(address).context(format_args!("cannot connect to {address}"))?;
    if stream.security() == Security::AwaitingUpgrade {
        upgrade(&mut stream, address)?;
    }
    let encrypted = stream.security() == Security::Encrypted;
    let mut wire = Wire::new(stream);
    let startup = [
        ("user", user.as_str()),
        ("database", database),
        ("client_encoding", "UTF8"),
        ("application_name", "esa"),
    ];
    wire.send(|out| frontend::startup_message(startup, out))?;
    loop {
        match next(&mut wire)? {
            Message::ReadyForQuery(_) => return Ok(wire),
            Message::AuthenticationOk
            | Message::BackendKeyData(_)
            | Message::ParameterStatus(_) => {}
            Message::AuthenticationSasl(_) => scram(&mut wire, password)?,
            Message::AuthenticationMd5Password(body) => {
                let hash = md5_hash(user.as_bytes(), password.as_bytes(), body.salt());
                wire.send(|out| frontend::password_message(hash.as_bytes(), out))?;
            }
            Message::AuthenticationCleartextPassword if encrypted => {
                wire.send(|out| frontend::password_message(password.as_bytes(), out))?;
            }
            Message::AuthenticationCleartextPassword => {
                return Err(Error::configuration(format_args!(
                    "{address} asks for the password in the clear; give its grant `tls = \"upgrade\"`"
                )));
            }
            _ => {
                return Err(Error::configuration(format_args!(
                    "{address} asks for a login without a password, such as Kerberos; allow \
                     `scram-sha-256` for `{user}` in pg_hba.conf"
                )));
            }
        }
    }
}

fn upgrade(stream: &mut Stream, address: &str) -> Result<()> {
    let (mut request, mut answer) = (BytesMut::new(), [0]);
    frontend::ssl_request(&mut request);
    stream.write_all(&request)?;
    // One byte and no more, so that nothing sent in the clear passes for encrypted.
    stream.read_exact(&mut answer).context(format_args!("cannot ask {address} for TLS"))?;
    if answer != *b"S" {
        return Err(Error::configuration(format_args!(
            "{address} does not offer TLS; turn it on there, or take `tls` out of its grant"
        )));
    }
    stream.start_tls().context(format_args!("cannot connect to {address}"))
}

fn next(wire: &mut Wire) -> Result<Message> {
    loop {
        match wire.receive().context("cannot log in to PostgreSQL")? {
            Message::ErrorResponse(body) => return Err(Refusal::parse(&body)?.into()),
            Message::NoticeResponse(_) => {}
            message => return Ok(message),
        }
    }
}

/// Channel binding would need the server's certificate, which only the host sees.
fn scram(wire: &mut Wire, password: &str) -> Result<()> {
    let unproven = || Error::AuthenticationFailed("the server did not prove who it is".into());
    let mut scram = ScramSha256::new(password.as_bytes(), ChannelBinding::unsupported());
    wire.send(|out| frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), out))?;
    let Message::AuthenticationSaslContinue(challenge) = next(wire)? else {
        return Err(unproven());
    };
    scram.update(challenge.data()).context("cannot log in to PostgreSQL")?;
    wire.send(|out| frontend::sasl_response(scram.message(), out))?;
    let Message::AuthenticationSaslFinal(proof) = next(wire)? else { return Err(unproven()) };
    scram.finish(proof.data()).map_err(|_| unproven())
}
