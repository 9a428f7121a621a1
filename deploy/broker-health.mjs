// Exits 0 if the broker takes an MQTT connection with the token. It needs no registry.
import { connect } from 'jobwire';

try {
  await (await connect()).close();
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
