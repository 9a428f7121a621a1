/** Storage belongs to one port. A cookie would go to every program on loopback. */
const SESSION = 'jobwire-session';

export class SignedOut extends Error {}

export async function call(
  path: string,
  init: RequestInit = {},
  pass: string = localStorage.getItem(SESSION) ?? '',
): Promise<Response> {
  const headers = { authorization: `Bearer ${pass}` };
  const response = await fetch(path, { ...init, headers }).catch(() => {
    throw new Error('The mesh does not answer. Start it with "jobwire up".');
  });
  if (response.ok) return response;
  const { message } = (await response.json()).error;
  throw response.status === 401 ? new SignedOut(message) : new Error(message);
}

export async function signIn(link: string): Promise<void> {
  const response = await call('/sign-in', { method: 'POST' }, link);
  localStorage.setItem(SESSION, (await response.json()).session);
}
