// A stand-in for Supabase Auth. Any password is right, and a user's id is their email.

import { createHmac, randomUUID } from 'node:crypto';

const now = () => Math.floor(Date.now() / 1000);
const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');

export class Auth {
  /** How long a new access token lasts, in seconds. */
  lifetime = 3600;
  #secret = randomUUID();
  #liveTokens = new Map();
  #usersByRefreshToken = new Map();

  constructor(url) {
    this.issuer = `${url}/auth/v1`;
    this.anonKey = this.#issue({ iss: 'supabase', ref: 'test', role: 'anon', exp: now() + 1e8 });
  }

  /** Undefined for a token that is not, or is no longer, good. */
  claimsOf(authorization = `Bearer ${this.anonKey}`) {
    const claims = this.#liveTokens.get(authorization.replace('Bearer ', ''));
    return claims?.exp > now() ? claims : undefined;
  }

  /** Ends every user's access token, as if its time had passed. Refresh tokens still work. */
  expireTokens() {
    for (const [token, { sub }] of this.#liveTokens) if (sub) this.#liveTokens.delete(token);
  }

  answer({ url, text }) {
    if (url.pathname.endsWith('/logout')) return { status: 204, body: '' };
    const { email, refresh_token } = JSON.parse(text);
    const sub = email ?? this.#usersByRefreshToken.get(refresh_token);
    if (!sub) return { status: 400, json: { error_code: 'refresh_token_not_found', msg: 'Invalid Refresh Token' } };
    const exp = now() + this.lifetime;
    const claims = { iss: this.issuer, sub, role: 'authenticated', iat: now(), exp, session_id: randomUUID() };
    const session = {
      access_token: this.#issue(claims),
      token_type: 'bearer',
      expires_in: this.lifetime,
      expires_at: exp,
      refresh_token: randomUUID(),
      user: { id: sub, email: sub },
    };
    this.#usersByRefreshToken.set(session.refresh_token, sub);
    return { status: 200, json: session };
  }

  #issue(claims) {
    const signed = `${encode({ alg: 'HS256', typ: 'JWT' })}.${encode(claims)}`;
    const token = `${signed}.${createHmac('sha256', this.#secret).update(signed).digest('base64url')}`;
    this.#liveTokens.set(token, claims);
    return token;
  }
}
