/** Finds out whether PocketBase still takes a token. It never says so by itself: it treats a dead one as a guest's. */

/** How long an answer is trusted, so that a backlog costs few extra requests. */
const trustMs = 5000;

/** PocketBase's API never answers with a page, so one is from a Wi-Fi portal or the like. */
export const isPage = ({ ok, headers }: Response): boolean => ok && /html/.test(headers.get('content-type') ?? '');

export class Session {
  private last?: { token: string; at: number; answer: Promise<Response> };

  constructor(private readonly api: string) {}

  /** Gives the answer that should hold a write: a 401 for a dead token, or one that says to try later. */
  async obstacle(token: string): Promise<Response | undefined> {
    if (this.last?.token !== token || Math.abs(Date.now() - this.last.at) > trustMs) {
      // This needs a live token and, unlike auth-refresh, does not count as a sign-in.
      const ask = () => fetch(`${this.api}files/token`, { method: 'POST', headers: { authorization: token } });
      // A second try keeps one lost answer from being taken for the write's own.
      this.last = { token, at: Date.now(), answer: ask().catch(ask) };
    }
    const answer = await this.last.answer;
    const { status } = answer;
    if (![401, 408, 425, 429].includes(status) && status < 500 && !isPage(answer)) return undefined;
    if (status !== 401) this.forget();
    return answer.clone();
  }

  forget(): void {
    this.last = undefined;
  }
}
