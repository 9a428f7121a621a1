/** A proxy for waiters. `following` counts those that have been sent their job's state. */
export async function waitersProxy(world) {
  const proxy = Object.assign(await world.proxy(), { following: 0 });
  proxy.loses = (chunk) => {
    if (chunk.includes('"status":"pending"')) proxy.following++;
    return false;
  };
  return Object.assign(proxy, { via: ['--url', `mqtt://127.0.0.1:${proxy.port}`] });
}
