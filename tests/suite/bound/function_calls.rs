//! The function-call protocol, which runs a function with no statement. No Rust driver speaks it.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use super::*;

const PROTOCOL_3: u32 = 3 << 16;

/// Calls a function with text arguments on a new connection. An error is its SQLSTATE.
fn call(shop: &mut Shop, function: &str, arguments: &[&str]) -> Result<(), String> {
    let oid: u32 = shop
        .owner
        .one(&format!("SELECT '{function}'::regproc::oid"));
    let mut socket = UnixStream::connect(shop.db.cluster.home().join(".s.PGSQL.5432")).unwrap();
    let login = format!("user\0{}\0database\0{}\0\0", shop.role, shop.db.name);
    let startup = [&PROTOCOL_3.to_be_bytes(), login.as_bytes()].concat();
    exchange(&mut socket, b"", &startup).expect("the server accepts the connection");

    let all_text = 0u16.to_be_bytes();
    let count = u16::try_from(arguments.len()).unwrap().to_be_bytes();
    let mut body = [&oid.to_be_bytes()[..], &all_text, &count].concat();
    for argument in arguments {
        body.extend(u32::try_from(argument.len()).unwrap().to_be_bytes());
        body.extend(argument.as_bytes());
    }
    body.extend(all_text);
    exchange(&mut socket, b"F", &body)
}

/// Sends one message, and reads until the server is ready again or reports an error.
fn exchange(socket: &mut UnixStream, tag: &[u8], body: &[u8]) -> Result<(), String> {
    let length = u32::try_from(body.len() + 4).unwrap().to_be_bytes();
    socket.write_all(&[tag, &length, body].concat()).unwrap();
    loop {
        let mut header = [0; 5];
        socket.read_exact(&mut header).unwrap();
        let [tag, length @ ..] = header;
        let mut reply = vec![0; usize::try_from(u32::from_be_bytes(length)).unwrap() - 4];
        socket.read_exact(&mut reply).unwrap();
        match tag {
            b'Z' => return Ok(()),
            b'E' => {
                let fields = String::from_utf8_lossy(&reply);
                let code = fields.split('\0').find_map(|field| field.strip_prefix('C'));
                return Err(code.unwrap().to_owned());
            }
            _ => {}
        }
    }
}

fn refused() -> Result<(), String> {
    Err(REFUSED.code().to_owned())
}

#[test]
fn a_function_with_effects_is_denied() {
    let mut shop = Shop::with("");
    let before = shop.rows();
    assert_eq!(call(&mut shop, "purge_orders", &["1"]), refused());
    assert_eq!(call(&mut shop, "lo_creat", &["-1"]), refused());
    let setting = ["app.tenant_id", "birch", "false"];
    assert_eq!(call(&mut shop, "set_config", &setting), refused());
    assert_eq!(shop.rows(), before);
}

#[test]
fn what_a_function_reads_is_decided() {
    let mut shop = Shop::with("");
    assert_eq!(call(&mut shop, "customer_spend", &["1"]), Ok(()));
    shop.db.admin().load(&format!("{PERMIT_ALL} {NO_ORDERS}"));
    assert_eq!(call(&mut shop, "customer_spend", &["1"]), refused());
}

#[test]
fn what_a_stable_wrapper_writes_is_counted() {
    let mut shop = Shop::with_budgets_only();
    shop.owner.run(
        "UPDATE orders SET customer_id = 1 WHERE id <= 5000;
         CREATE FUNCTION looks_safe() RETURNS bigint LANGUAGE plpgsql STABLE
             AS 'BEGIN RETURN purge_orders(1); END'",
    );
    let before = shop.rows();
    assert_eq!(call(&mut shop, "looks_safe", &[]), refused());
    assert_eq!(shop.rows(), before);
}

#[test]
fn an_unbound_role_calls_as_before() {
    let mut shop = Shop::unbound(Db::new());
    assert_eq!(call(&mut shop, "purge_orders", &["1"]), Ok(()));
    assert_eq!(shop.owner.count("orders"), 9990);
}
