//! Short ways to build and take apart the BER values that `lber` encodes.

use lber::common::TagClass::{self, Universal};
use lber::structure::PL;
pub use lber::structure::StructureTag as Tag;

pub fn leaf(class: TagClass, id: u64, content: impl AsRef<[u8]>) -> Tag {
    Tag { class, id, payload: PL::P(content.as_ref().to_vec()) }
}

pub fn branch(class: TagClass, id: u64, parts: impl IntoIterator<Item = Tag>) -> Tag {
    Tag { class, id, payload: PL::C(parts.into_iter().collect()) }
}

pub fn boolean(flag: bool) -> Tag {
    leaf(Universal, 1, [if flag { 0xff } else { 0 }])
}

pub fn integer(number: u32) -> Tag {
    // The first bit is the sign.
    let length = (32 - number.leading_zeros() as usize) / 8 + 1;
    leaf(Universal, 2, &u64::from(number).to_be_bytes()[8 - length..])
}

pub fn octets(content: impl AsRef<[u8]>) -> Tag {
    leaf(Universal, 4, content)
}

pub fn enumerated(number: u8) -> Tag {
    leaf(Universal, 10, [number])
}

pub fn sequence(parts: impl IntoIterator<Item = Tag>) -> Tag {
    branch(Universal, 16, parts)
}

pub fn set(parts: impl IntoIterator<Item = Tag>) -> Tag {
    branch(Universal, 17, parts)
}

pub fn encode(tag: Tag) -> Vec<u8> {
    let mut bytes = Default::default();
    lber::write::encode_into(&mut bytes, tag).expect("writing to memory cannot fail");
    bytes.into()
}

pub fn parts(tag: Tag) -> Option<std::vec::IntoIter<Tag>> {
    tag.expect_constructed().map(Vec::into_iter)
}

pub fn text(tag: Tag) -> Option<String> {
    Some(String::from_utf8_lossy(&tag.expect_primitive()?).into_owned())
}

pub fn number(tag: Tag) -> Option<u32> {
    lber::parse::parse_uint(&tag.expect_primitive()?).ok()?.1.try_into().ok()
}

#[test]
fn integers_take_the_fewest_bytes_that_keep_them_positive() {
    let encoded = [0, 127, 128, 500, 32_768].map(|number| encode(integer(number))[2..].to_vec());
    assert_eq!(encoded, [vec![0], vec![127], vec![0, 128], vec![1, 244], vec![0, 128, 0]]);
}
