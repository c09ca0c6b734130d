export const yourTurn = (page: string): string => `Open ${page}

1. Continue as reviewer, and read the change. That GitHub is the stand-in.
2. Choose "Set up a passkey", make one, and paste its public key where the page says.
3. Go back to the unit, sign it, and watch it land.

Your browser needs somewhere to keep a passkey: this computer, a phone, a security key or a password manager.`;
