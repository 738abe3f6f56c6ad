#include "signing/keys.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/config/key_files.h"

#include <openssl/err.h>
#include <openssl/pem.h>

void crypto_start(void)
{
#ifdef KCACHE_PORTABLE
    /* The packaged OpenSSL would look for its settings in a folder of the machine that built it. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
#endif
}

/* Without this, OpenSSL would ask the terminal for the passphrase of an encrypted key. */
static int passphrase_refuse(char *buffer, int size, int writing, void *context)
{
    (void)size, (void)writing, (void)context;
    *buffer = '\0';
    return -1;
}

/* OpenSSL passes over a block that is indented, so each line is trimmed first. `blocks` is set to
 * the number of keys that the text seems to have. */
static BIO *pem_open(struct arena *arena, struct bytes text, size_t *blocks)
{
    crypto_start();
    BIO *pem = BIO_new(BIO_s_mem());
    struct texts lines =
        text_split(arena, (const char *)arena_copy(arena, bytes_skip_bom(text)).data, "\r\n");
    *blocks = 0;
    LIST_EACH (line, &lines) {
        const char *trimmed = text_skip_bom(*line + strspn(*line, " \t"));
        *blocks += *trimmed != '#' && strstr(trimmed, "-BEGIN ");
        if (pem && *trimmed && *trimmed != '#')
            BIO_printf(pem, "%s\n", trimmed);
    }
    return pem;
}

struct bytes signing_key_signer(struct arena *arena, const EVP_PKEY *key)
{
    uint8_t signer[SIGNER_BYTES];
    size_t size = sizeof signer;
    bool is_read = key && EVP_PKEY_id(key) == EVP_PKEY_ED25519 &&
                   EVP_PKEY_get_raw_public_key(key, signer, &size) == 1;
    return arena_copy(arena, bytes_of(signer, is_read ? size : 0));
}

bool trust_narrow(struct arena *arena, struct trust *trust, struct bytes text, const char *source,
                  struct error *error)
{
    size_t blocks;
    BIO *pem = pem_open(arena, text, &blocks);
    struct buffer signers = {0};
    size_t count = 0;
    for (; pem && count < blocks; count++) {
        EVP_PKEY *key = PEM_read_bio_PUBKEY(pem, NULL, passphrase_refuse, NULL);
        struct bytes signer = signing_key_signer(arena, key);
        EVP_PKEY_free(key);
        if (!signer.size)
            break;
        if (!trust->is_required || trust_accepts(trust, signer))
            buffer_append(&signers, signer.data, signer.size);
    }
    BIO_free(pem);
    ERR_clear_error();
    *trust = (struct trust){true, buffer_finish(&signers, arena)};
    return (blocks && count == blocks) ||
           FAIL(error, STATUS_INVALID,
                "%s %s: it must hold what `openssl pkey -pubout` writes for Ed25519 keys", source,
                blocks ? "has a key that is damaged or of another kind" : "has no key");
}

bool trust_accepts(const struct trust *trust, struct bytes signer)
{
    for (size_t i = 0; i + SIGNER_BYTES <= trust->signers.size; i += SIGNER_BYTES)
        if (bytes_equal(bytes_of(trust->signers.data + i, SIGNER_BYTES), signer))
            return true;
    return false;
}

uint64_t trust_identity(const struct trust *trust)
{
    return trust->is_required ? hash_short_of(trust->signers) | 1 : 0;
}

EVP_PKEY *signing_key_load(const char *path, struct error *error)
{
    struct arena arena = {0};
    struct loaded_file file;
    EVP_PKEY *key = NULL;
    if (signing_key_file_check(path, error) &&
        file_load(&arena, path, KEY_FILE_MAX_BYTES, NULL, &file, error)) {
        size_t blocks;
        BIO *pem = pem_open(&arena, file.content, &blocks);
        key = pem ? PEM_read_bio_PrivateKey(pem, NULL, passphrase_refuse, NULL) : NULL;
        BIO_free(pem);
        ERR_clear_error();
        error_set(error, STATUS_INVALID,
                  "KCACHE_SIGNING_KEY, %s, must hold what `openssl genpkey -algorithm ed25519` "
                  "writes, with no passphrase",
                  path);
    }
    if (!signing_key_signer(&arena, key).size) {
        EVP_PKEY_free(key);
        key = NULL;
    }
    arena_release(&arena);
    return key;
}

const char *signer_format(struct arena *arena, struct bytes signer)
{
    /* RFC 8410 puts these bytes before an Ed25519 key. */
    static const uint8_t head[] = {0x30, 0x2a, 0x30, 0x05, 0x06, 0x03,
                                   0x2b, 0x65, 0x70, 0x03, 0x21, 0x00};
    uint8_t encoded[sizeof head + SIGNER_BYTES];
    uint8_t text[2 * sizeof encoded];
    if (signer.size != SIGNER_BYTES)
        return "";
    memcpy(encoded, head, sizeof head);
    memcpy(encoded + sizeof head, signer.data, signer.size);
    EVP_EncodeBlock(text, encoded, sizeof encoded);
    return arena_text(arena, (const char *)text);
}
