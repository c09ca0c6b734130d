export const KiB = 1024;
export const MiB = 1024 * KiB;

export const limits = {
  /** GitHub takes no App's token from a clock that is further off. */
  clockSkewMs: 10 * 60_000,
  webhookBytes: 25_000_000,
  policyBytes: 256 * KiB,
  packetBytes: MiB,
  attachments: 10,
  attachmentBytes: 10 * MiB,
  allAttachmentsBytes: 25 * MiB,
  agentEventBytes: 16 * MiB,
  agentStreamBytes: 256 * MiB,
  changeFiles: 5000,
  changeBytes: 50 * MiB,
  patchPreviewBytes: MiB,
  /** How much of the end of a check's output is kept. */
  printedBytes: 8 * KiB,
  reportBytes: 32 * MiB,
  reportFiles: 5000,
  reportTests: 200_000,
  pictureBytes: 5 * MiB,
  picturePixels: 25_000_000,
  /** Read from one run of a check. */
  takenPictures: 500,
  takenPicturesBytes: 100 * MiB,
  /** Stored for an attempt's checks, and again for its diff. Before and after count as one picture. */
  shownPictures: 50,
  shownPicturesBytes: 25 * MiB,
  openUnitsPerPullRequest: 10,
  attemptsPerPacket: 3,
} as const;
