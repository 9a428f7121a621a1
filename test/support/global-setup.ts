import { getContainerRuntimeClient } from 'testcontainers';

export default async function setup(project) {
  const hasDocker = await getContainerRuntimeClient().then(
    () => true,
    () => false,
  );
  console.log(
    `Redis comes from ${hasDocker ? 'testcontainers' : 'redis-server: no Docker engine answers'}.`,
  );
  project.provide('hasDocker', hasDocker);
}
