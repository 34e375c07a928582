use fastrand::Rng;
use zapbox_base::without_url_passwords;

fn jumble(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..=most))
        .map(|_| pieces[rng.usize(..pieces.len())])
        .collect()
}

#[test]
fn a_urls_password_goes_and_the_rest_stays() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..2000 {
        let before = jumble(
            &mut rng,
            &["é", " ", "=", "ssh://git@host/", "https://host/a@b ", ","],
            4,
        );
        let password = jumble(&mut rng, &["p", "@", ":", "%2F", "é", "#", ","], 6);
        for (scheme, user) in [("HTTPS", ""), ("git+http", ""), ("postgres", "me@")] {
            let clean = format!("{before}{scheme}://{user}host/path@1");
            assert_eq!(
                without_url_passwords(&format!("{before}{scheme}://me:{password}@host/path@1")),
                clean
            );
            assert_eq!(without_url_passwords(&clean), clean);
        }
    }
}
