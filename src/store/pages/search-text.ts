import { type Packet, sentenceOf } from '../../unit/packet.ts';

/**
 * SQLite folds only ASCII, and PostgreSQL by its locale, so case is folded here. The way through capitals joins ß with
 * ss, and ı with i. PostgreSQL takes no NUL.
 */
export const foldCase = (text: string): string =>
  text
    .normalize('NFKC')
    .toLowerCase()
    .toUpperCase()
    .toLowerCase()
    .replaceAll('ς', 'σ')
    .replaceAll('i\u0307', 'i')
    .replaceAll('\0', ' ')
    .normalize();

export const foldLogin = (login: string): string => foldCase(login).replace(/^@|\[bot\]$/g, '');

/** A row of `search_texts`. It holds only what the packet does, which no purge removes. */
export const searchTextOf = (packet: Pick<Packet, 'unit' | 'lead' | 'task' | 'requester'>) => ({
  unit: packet.unit,
  requester: foldLogin(packet.requester.login),
  task: foldCase(sentenceOf(packet)),
});
