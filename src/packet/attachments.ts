import { isUtf8 } from 'node:buffer';
import { extname } from 'node:path';
import { looksUploaded, mentionsIn } from '../comments/addresses.ts';
import { visibleText } from '../comments/visible.ts';
import { sha256 } from '../formats/json.ts';
import { limits } from '../formats/limits.ts';
import { identify } from '../formats/picture.ts';
import { uploadAt } from '../github/attachments/addresses.ts';
import type { Wanted } from '../github/attachments/fetch.ts';
import type { Repository } from '../services/repository.ts';
import { loadArtifact } from '../store/artifacts.ts';
import type { Database } from '../store/store.ts';
import type { Attachment, Attachments, Obstacle } from '../unit/attachments.ts';
import type { Remark } from '../unit/context.ts';
import { openPacket, type Packet } from '../unit/packet.ts';

const mostListed = 20;
const addressLength = 300;

/** What people wrote that the agent is given, nearest to the request first, with the number of where it stands. */
function textsOf({ task, previous, context, pullRequest, issue, repository }: Packet, bot: string) {
  // An agent must not choose what the host fetches, so of its remarks only the words that it followed count.
  const said = (remarks: Remark[]) =>
    remarks.flatMap(({ author, text, agent }) => (agent ? visibleText(agent.asked) : author === bot ? [] : text));
  const earlier = (previous?.exchanges ?? []).map(({ feedback }) => feedback).reverse();
  const own = [
    // These are as they were typed, hidden parts included.
    ...[previous?.feedback ?? '', ...earlier, task].map(visibleText),
    ...said(context ? [...(context.focus?.remarks.toReversed() ?? []), context.description] : []),
    ...said(context?.discussion.toReversed() ?? []),
    ...said(context?.threads.flatMap(({ remarks }) => remarks).reverse() ?? []),
  ];
  const linked = (context?.linked ?? []).flatMap(({ name, description, discussion }) => {
    const [repo, number] = name.toLowerCase().split('#');
    const isHere = repo === repository.name.toLowerCase();
    return said([description, ...discussion.toReversed()]).map((text) => ({
      text,
      number: isHere ? Number(number) : undefined,
    }));
  });
  return [...own.map((text) => ({ text, number: (pullRequest ?? issue)?.number })), ...linked];
}

/** Each upload and each image once. An ordinary link is neither. */
function attachedTo(packet: Packet, { url, bot }: Repository): Map<string, Wanted | undefined> {
  const site = new URL(url);
  const found = new Map<string, Wanted | undefined>();
  for (const { text, number } of textsOf(packet, bot.login)) {
    for (const { address, isImage } of mentionsIn(text)) {
      if (found.has(address) || !(isImage || looksUploaded(address))) continue;
      const upload = uploadAt(address, site);
      found.set(address, upload && { ...upload, number });
    }
  }
  return found;
}

/** The name's ending follows the content, since agents tell a file's type by it. */
async function describe(address: string, { name = 'attachment' }: Wanted, bytes: Buffer): Promise<Attachment> {
  const found = await identify(bytes);
  const { mime, ext } =
    found ?? (isUtf8(bytes) ? { mime: 'text/plain', ext: 'txt' } : { mime: 'application/octet-stream', ext: 'bin' });
  const stem = (extname(name) === `.${ext}` ? name.slice(0, -ext.length - 1) : name).replace(/[^\w.-]+/g, '_');
  const file = {
    address,
    name: `${sha256(address).slice(0, 8)}-${stem.slice(0, 60)}.${ext}`,
    type: mime,
    content: { sha256: sha256(bytes), size: bytes.length },
  };
  const size = /^image\/(png|jpeg|webp)$/.test(mime) && found?.raster;
  return size ? { ...file, pixels: Math.max(size.width, size.height) } : file;
}

async function earlierFiles(db: Database, { unit, previous }: Packet): Promise<Attachment[]> {
  if (!previous) return [];
  return openPacket((await loadArtifact(db, unit, previous.packet)).toString()).packet.attachments?.files ?? [];
}

/** Fetches what is attached to a packet's texts, unless its predecessor has it. `fetched` is yet to be stored. */
export async function gatherAttachments(
  db: Database,
  repository: Repository,
  packet: Packet,
): Promise<{ attachments: Attachments; fetched: Buffer[] } | undefined> {
  const attached = attachedTo(packet, repository);
  if (attached.size === 0) return undefined;
  const known = new Map((await earlierFiles(db, packet)).map((file) => [file.address, file]));
  const uploads = [...attached].flatMap(([address, upload]) => (upload ? { address, ...upload } : []));
  const taken = uploads.slice(0, limits.attachments);
  const wanted = taken.filter(({ address }) => !known.has(address));
  const downloads = await repository.api.uploads(wanted);

  const files: Attachment[] = [];
  const fetched: Buffer[] = [];
  let room = limits.allAttachmentsBytes;
  async function keep(upload: (typeof uploads)[number]): Promise<Obstacle | undefined> {
    const got = downloads[wanted.indexOf(upload)];
    if (got && 'why' in got)
      return got.why === 'refused' && !upload.id && repository.private ? 'private-file' : got.why;
    const file = got ? await describe(upload.address, upload, got.bytes) : known.get(upload.address);
    if (file?.type.startsWith('video/')) return 'video';
    if (!file || file.content.size > room) return 'too-large';
    room -= file.content.size;
    files.push(file);
    if (got) fetched.push(got.bytes);
    return undefined;
  }
  const missing: Attachments['missing'] = [];
  const miss = (address: string, why: Obstacle) => missing.push({ address: address.slice(0, addressLength), why });
  for (const [index, upload] of uploads.entries()) {
    const why = index < taken.length ? await keep(upload) : 'too-many';
    if (why) miss(upload.address, why);
  }
  for (const [address, upload] of attached) if (!upload) miss(address, 'elsewhere');
  const unlisted = missing.splice(mostListed).length;
  return { attachments: { files, missing, unlisted }, fetched };
}
