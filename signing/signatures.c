#include "signing/signatures.h"

#include "lib/base/reader.h"

#include <openssl/err.h>
#include <stdlib.h>

/* OpenSSL fails to hash only if memory runs out. */
static struct sha256 sha256_of(const struct bytes *parts, size_t count)
{
    struct sha256 hash;
    crypto_start();
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool ok = context && EVP_DigestInit_ex(context, EVP_sha256(), NULL);
    for (size_t i = 0; ok && i < count; i++) {
        uint8_t size[sizeof(uint64_t)];
        number_put(size, parts[i].size, sizeof size);
        ok = EVP_DigestUpdate(context, size, sizeof size) &&
             EVP_DigestUpdate(context, parts[i].data, parts[i].size);
    }
    if (!ok || !EVP_DigestFinal_ex(context, hash.bytes, NULL))
        abort();
    EVP_MD_CTX_free(context);
    return hash;
}

static bool sha256_equal(struct sha256 a, struct sha256 b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static uint64_t number_of(const uint8_t stored[8])
{
    struct reader reader = reader_of(bytes_of(stored, sizeof(uint64_t)));
    return reader_number(&reader, sizeof(uint64_t));
}

static struct sha256 bare_request_hash(const struct packed_entry *packed)
{
    const struct bytes parts[] = {packed->request,
                                  bytes_of(&packed->source_hash, sizeof packed->source_hash)};
    return sha256_of(parts, COUNT_OF(parts));
}

/* Returns false if the entry lacks its source, or its request does not decode. */
static bool request_hash_compute(const struct packed_entry *packed, struct sha256 *hash)
{
    struct arena arena = {0};
    struct request request;
    struct error ignored;
    bool is_whole = !(packed->lacks & STRIPPED_SOURCE) &&
                    record_decode(&arena, &request_schema, packed->request, &request, &ignored);
    if (is_whole) {
        request.source = (const char *)arena_copy(&arena, packed->source).data;
        struct bytes encoded = record_encode(&arena, &request_schema, &request);
        *hash = sha256_of(&encoded, 1);
        is_whole = !arena.failed && strlen(request.source) == packed->source.size;
    }
    arena_release(&arena);
    return is_whole;
}

static struct bytes message_make(struct arena *arena, const struct signature *signature,
                                 const char *label)
{
    struct buffer message = {0};
    buffer_append_text(&message, *label ? "kcache label 1\n" : "kcache entry 1\n");
    buffer_append(&message, signature, offsetof(struct signature, value));
    buffer_append_text(&message, label);
    return buffer_finish(&message, arena);
}

static bool value_verify(const struct signature *signature, const char *label)
{
    struct arena arena = {0};
    struct bytes message = message_make(&arena, signature, label);
    crypto_start();
    EVP_PKEY *key =
        EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, signature->signer, SIGNER_BYTES);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool holds = key && context && !arena.failed &&
                 EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) == 1 &&
                 EVP_DigestVerify(context, signature->value, sizeof signature->value, message.data,
                                  message.size) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    ERR_clear_error();
    arena_release(&arena);
    return holds;
}

/* Returns the stored form, or no bytes on failure. */
static struct bytes value_make(struct arena *arena, struct signature signature, const char *label,
                               EVP_PKEY *key)
{
    struct bytes message = message_make(arena, &signature, label);
    size_t size = sizeof signature.value;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool made = context && EVP_DigestSignInit(context, NULL, NULL, NULL, key) == 1 &&
                EVP_DigestSign(context, signature.value, &size, message.data, message.size) == 1;
    EVP_MD_CTX_free(context);
    return arena_copy(arena, bytes_of(&signature, made ? sizeof signature : 0));
}

struct bytes signature_signer(struct bytes stored)
{
    return bytes_of(stored.data, stored.size == sizeof(struct signature) ? SIGNER_BYTES : 0);
}

const char *signature_read(struct bytes stored, const char *label, const struct trust *trust,
                           struct signature *signature)
{
    if (stored.size != sizeof *signature)
        return stored.size ? ALTERED_TEXT : UNSIGNED_TEXT;
    memcpy(signature, stored.data, sizeof *signature);
    if (trust->is_required && !trust_accepts(trust, signature_signer(stored)))
        return OTHER_KEY_TEXT;
    return value_verify(signature, label) ? NULL : ALTERED_TEXT;
}

uint64_t signature_size(const struct signature *signature)
{
    return number_of(signature->size);
}

static bool code_agrees(const struct signature *signature, const struct packed_entry *packed)
{
    return hash_equal(signature->key, packed->key) &&
           (number_of(signature->lacks) | (packed->lacks & STRIPPED_HEADERS)) == packed->lacks &&
           sha256_equal(signature->artifact, sha256_of(&packed->artifact, 1));
}

const char *signature_check_request(const struct signature *signature, struct bytes request)
{
    return sha256_equal(signature->request, sha256_of(&request, 1))
               ? NULL
               : "was signed for another request";
}

const char *signature_check_answer(const struct signature *signature,
                                   const struct packed_entry *read, struct bytes request)
{
    if (!code_agrees(signature, read) ||
        (request.size && !sha256_equal(signature->manifest, sha256_of(&read->manifest, 1))))
        return ALTERED_TEXT;
    return request.size ? signature_check_request(signature, request) : NULL;
}

const char *signature_check_entry(const struct signature *signature,
                                  const struct packed_entry *packed)
{
    struct sha256 request;
    bool agrees =
        code_agrees(signature, packed) &&
        sha256_equal(signature->manifest, sha256_of(&packed->manifest, 1)) &&
        sha256_equal(signature->bare_request, bare_request_hash(packed)) &&
        (packed->lacks & STRIPPED_SOURCE ? !packed->source.size
                                         : request_hash_compute(packed, &request) &&
                                               sha256_equal(signature->request, request)) &&
        (packed->lacks & STRIPPED_HEADERS
             ? !packed->headers.count
             : sha256_equal(signature->headers,
                            sha256_of(packed->headers.items, packed->headers.count)));
    return agrees ? NULL : ALTERED_TEXT;
}

const char *signature_check_label(const struct signature *label, struct hash key,
                                  const struct signature *entry)
{
    bool agrees =
        hash_equal(label->key, key) && (!entry || (sha256_equal(label->request, entry->request) &&
                                                   sha256_equal(label->manifest, entry->manifest)));
    return agrees ? NULL : ALTERED_TEXT;
}

static const char *entry_verify(const struct packed_entry *packed, const struct trust *trust,
                                struct signature *signature)
{
    if (packed->provenance.arrival == ARRIVAL_DERIVED)
        return DERIVED_TEXT;
    const char *fault = signature_read(packed->provenance.signature, "", trust, signature);
    return fault ? fault : signature_check_entry(signature, packed);
}

static const char *label_verify(const struct provenance *label, const struct trust *trust,
                                struct hash key, const struct signature *entry)
{
    struct signature signature;
    const char *fault = signature_read(label->signature, label->label, trust, &signature);
    return fault ? fault : signature_check_label(&signature, key, entry);
}

const char *packed_entry_assess(struct arena *arena, struct packed_entry *packed,
                                const struct trust *trust)
{
    struct signature signature = {0};
    bool is_own = packed->provenance.arrival == ARRIVAL_OWN;
    const char *fault = !is_own ? entry_verify(packed, trust, &signature)
                        : request_hash_compute(packed, &signature.request) ? NULL
                                                                           : "lacks its source";
    bool is_sound = !fault;
    packed->provenance.is_trusted = is_sound && (is_own || trust->is_required);
    packed->request_hash = arena_copy(arena, bytes_of(&signature.request, sizeof(struct sha256)));

    LIST_EACH (label, &packed->label_provenances) {
        const char *label_fault =
            label->arrival == ARRIVAL_OWN || !is_sound
                ? NULL
                : label_verify(label, trust, packed->key, is_own ? NULL : &signature);
        label->is_trusted =
            label->arrival == ARRIVAL_OWN || (is_sound && !label_fault && trust->is_required);
        if (label_fault && !fault)
            fault = arena_format(arena, "has the label '%s', which %s", label->label, label_fault);
    }
    return fault;
}

static struct signature signature_fill(struct arena *arena, const struct packed_entry *packed,
                                       const EVP_PKEY *key)
{
    struct signature signature = {
        .key = packed->key,
        .bare_request = bare_request_hash(packed),
        .manifest = sha256_of(&packed->manifest, 1),
        .artifact = sha256_of(&packed->artifact, 1),
        .headers = sha256_of(packed->headers.items, packed->headers.count),
    };
    struct bytes signer = signing_key_signer(arena, key);
    memcpy(signature.signer, signer.data, signer.size);
    memcpy(&signature.request, packed->request_hash.data, sizeof signature.request);
    uint64_t size =
        packed->request.size + packed->source.size + packed->manifest.size + packed->artifact.size;
    LIST_EACH (header, &packed->headers)
        size += header->size;
    number_put(signature.lacks, packed->lacks, sizeof signature.lacks);
    number_put(signature.size, size, sizeof signature.size);
    return signature;
}

bool packed_entry_sign(struct arena *arena, struct packed_entry *packed, const char *key_path,
                       struct error *error)
{
    EVP_PKEY *key = *key_path ? signing_key_load(key_path, error) : NULL;
    if (*key_path && !key)
        return false;

    struct provenance *own = &packed->provenance;
    struct signature signature;
    bool signs = key && own->is_trusted && packed->request_hash.size == sizeof(struct sha256);
    if (signs) {
        signature = signature_fill(arena, packed, key);
        own->signature = value_make(arena, signature, "", key);
    } else if (entry_verify(packed, &(struct trust){0}, &signature)) {
        own->signature.size = 0;
    }
    bool made = !signs || own->signature.size;

    struct provenances labels = {0};
    LIST_EACH (name, &packed->labels) {
        struct provenance label = label_provenance(packed, *name);
        if (signs && label.is_trusted)
            made &= (label.signature = value_make(arena, signature, *name, key)).size != 0;
        else if (!own->signature.size)
            label.signature.size = 0;
        LIST_PUSH(arena, &labels, label);
    }
    packed->label_provenances = labels;
    EVP_PKEY_free(key);
    return (made && !arena->failed) || FAIL(error, STATUS_IO, "OpenSSL could not sign an entry");
}
