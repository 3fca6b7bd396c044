//! Each way in which ssh-keygen and openssl write a key.

use rollgate_lab::Folder;

use super::*;
use crate::host::ssh::private_key::read;

const PASSPHRASE: &str = "open sésame";

fn openssl(key: &Key, arguments: &str) -> String {
    let mut openssl = Command::new(tool("openssl").unwrap());
    openssl.args(arguments.split(' ')).args(["-passout", &format!("pass:{PASSPHRASE}"), "-in"]);
    output_of(openssl.arg(key.path())).unwrap()
}

#[track_caller]
fn assert_reads(text: &str, public: &str, form: &str) {
    let edited = format!("Bag Attributes\n{text}").replace('\n', " \r\n  ");
    for text in [text, text.trim(), &edited] {
        let key = read(text, Some(PASSPHRASE)).unwrap_or_else(|why| panic!("{form}: {why}"));
        assert!(key.public_key().to_openssh().unwrap().starts_with(public), "{form}");
    }
}

#[test]
fn what_openssl_writes_is_read() {
    for (kind, bits) in [("rsa", "1024"), ("ecdsa", "256"), ("ecdsa", "521")] {
        let key = Key::generate(&["-t", kind, "-b", bits, "-m", "PEM"]).unwrap();
        let forms = ["aes128", "aes192", "aes256", "des3"]
            .into_iter()
            .flat_map(|cipher| [format!("pkey -traditional -{cipher}"), format!("pkey -{cipher}")]);
        for form in forms.chain(["pkcs8 -topk8 -v2 aes128 -v2prf hmacWithSHA1".into()]) {
            let text = openssl(&key, &form);
            assert_reads(&text, &key.public, &form);
            assert!(read(&text, Some("wrong")).unwrap_err().contains("does not unlock"), "{form}");
            assert!(read(&text, None).unwrap_err().contains("has no passphrase"), "{form}");
        }
        assert_reads(&openssl(&key, "pkcs8 -topk8 -nocrypt"), &key.public, "PKCS#8");
        for (form, words) in [
            ("pkey -traditional -camellia128", "with CAMELLIA-128-CBC, which is not supported"),
            ("pkcs8 -topk8 -v1 PBE-SHA1-3DES", "in a way that is not supported"),
        ] {
            let why = read(&openssl(&key, form), Some(PASSPHRASE)).unwrap_err();
            assert!(why.contains(words), "{why}");
        }
    }
}

#[test]
fn a_curves_parameters_may_come_first_or_be_spelt_out() {
    let key = Key::generate(&["-t", "ecdsa", "-m", "PEM"]).unwrap();
    let parameters = ask("openssl", &["ecparam", "-name", "prime256v1"]);
    for form in
        ["ec", "ec -aes256", "ec -no_public", "ec -param_enc explicit", "ec -param_enc explicit -des3"]
    {
        assert_reads(&(parameters.clone() + &openssl(&key, form)), &key.public, form);
    }
}

#[test]
fn each_cipher_of_ssh_keygen_is_read() {
    for cipher in ask("ssh", &["-Q", "cipher"]).lines() {
        let key = Key::generate(&["-t", "ed25519", "-a", "1", "-N", PASSPHRASE, "-Z", cipher]).unwrap();
        assert_reads(&key.private, &key.public, cipher);
    }
}

#[test]
fn a_keys_comment_may_be_in_any_encoding() {
    let (key, folder) = (Key::new().unwrap(), Folder::new("key").unwrap());
    let recomment = r#"cp -p "$2" key && "$1" -c -C "$(printf 'ren\351')" -f key >/dev/null && cat key"#;
    let mut shell = Command::new("sh");
    shell.args(["-c", recomment, "sh"]).arg(tool("ssh-keygen").unwrap()).arg(key.path());
    assert_reads(&output_of(shell.current_dir(folder.path())).unwrap(), &key.public, "Latin-1");
}

#[test]
fn puttys_form_is_read() {
    let (key, folder) = (Key::new().unwrap(), Folder::new("key").unwrap());
    for (version, passphrase) in [("2", PASSPHRASE), ("3", ""), ("3", PASSPHRASE)] {
        let mut puttygen = Command::new("puttygen");
        puttygen.arg(key.path()).arg("--new-passphrase").arg(folder.write("passphrase", passphrase).unwrap());
        puttygen.args(["-P", "--ppk-param", &format!("version={version},memory=64,passes=1"), "-o"]);
        output_of(puttygen.arg(folder.join("key.ppk"))).unwrap();
        let text = std::fs::read_to_string(folder.join("key.ppk")).unwrap();
        // A comment may be empty, and its line then ends in a space.
        let read = read(&text.replace('\n', "\r\n"), Some(PASSPHRASE)).unwrap();
        assert_eq!(read.public_key().to_openssh().unwrap().trim(), key.public);
    }
}
