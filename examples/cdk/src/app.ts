import { App } from "aws-cdk-lib";
import { readSettings, SettingError } from "./settings.ts";
import { FleetsStack } from "./stack.ts";

const app = new App();
try {
  // The stack names no account or region, so it needs no lookup and deploys wherever your profile points.
  new FleetsStack(app, "Relaykit", readSettings(app.node));
} catch (error) {
  if (!(error instanceof SettingError)) throw error;
  console.error(error.message);
  process.exit(2);
}
