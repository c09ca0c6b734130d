import type { Tables } from '../schema.ts';
import type { Store } from '../store.ts';

export type PasskeyRow = Tables['passkeys'];

/** Newest first. */
export const passkeysOf = ({ db }: Store, userId: number): Promise<PasskeyRow[]> =>
  db.selectFrom('passkeys').selectAll().where('user_id', '=', userId).orderBy('created_at', 'desc').execute();

export async function addPasskey({ db, now }: Store, passkey: Omit<PasskeyRow, 'created_at'>): Promise<void> {
  await db
    .insertInto('passkeys')
    .values({ ...passkey, created_at: now() })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

export async function renamePasskey({ db }: Store, userId: number, id: string, name: string | null): Promise<void> {
  await db.updateTable('passkeys').set({ name }).where('user_id', '=', userId).where('id', '=', id).execute();
}

export async function removePasskey({ db }: Store, userId: number, id: string): Promise<void> {
  await db.deleteFrom('passkeys').where('user_id', '=', userId).where('id', '=', id).execute();
}
