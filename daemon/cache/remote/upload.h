/* Uploads entries to the remote. An upload reads its entry from the store only when its turn comes,
 * so a long queue holds only keys.
 *
 * The store keeps a backlog of the uploads that have not succeeded. They are tried again when the
 * remote's back-off ends, and when a later daemon first hears of the same remote. */
#pragma once

#include "daemon/cache/remote/tier.h"

/* Returns the name of the backlog for the peer's new entries, or zero if those are not uploaded. */
struct hash upload_destination(const struct peer *peer);

/* Starts the upload of an entry that was stored with that destination. No request waits for it. */
void upload_later(const struct peer *peer, const struct upload *upload, struct hash digest);

/* Returns true if an upload for this digest is pending, and lets it go next. */
bool upload_hasten(const struct tier *tier, struct hash digest);

/* Starts the uploads in the backlog of the peer's remote, unless its tier has done so before. */
void uploads_resume(const struct peer *peer);

/* Takes ownership of the request, and answers it when its upload has ended. */
void upload_begin(struct peer_request *request);
