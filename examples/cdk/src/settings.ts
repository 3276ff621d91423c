import { statSync } from "node:fs";
import { join, posix } from "node:path";
import type { Node } from "constructs";

/** The context values in cdk.json, checked. */
export interface Settings {
  /** The folder that holds the Linux build of the game server. */
  serverBuild: string;
  /** The server's program, relative to that folder. */
  executable: string;
  /** Its command line. Each process gets its own port in the place of `{port}`. */
  arguments: string;
  firstPort: number;
  processesPerInstance: number;
  serverSdkVersion: string;
  instanceType: string;
  /** Where to run servers besides the stack's own region. */
  remoteLocations: string[];
  /** Who may assume the backend's role: a service, or the ARN of a role or user. */
  backendPrincipal: string;
}

export class SettingError extends Error {
  constructor(name: keyof Settings, expected: string) {
    super(`${name} must be ${expected}. Set it in cdk.json, or with -c ${name}=VALUE.`);
  }
}

// GameLift's limits.
const LOWEST_PORT = 1026;
const HIGHEST_PORT = 60000;
const MOST_PROCESSES = 50;

/** Refuses now what would otherwise fail a deployment many minutes in. */
export function readSettings(context: Node): Settings {
  const text = (name: keyof Settings, pattern: RegExp, expected: string): string => {
    const value = String(context.tryGetContext(name) ?? "");
    if (!pattern.test(value)) throw new SettingError(name, expected);
    return value;
  };
  const integer = (name: keyof Settings, least: number, most: number): number => {
    const expected = `a whole number from ${least} to ${most}`;
    const value = Number(text(name, /^\d+$/, expected));
    if (value < least || value > most) throw new SettingError(name, expected);
    return value;
  };

  const folder = "the folder that holds your game server's Linux build";
  const serverBuild = text("serverBuild", /./, folder);
  if (!statSync(serverBuild, { throwIfNoEntry: false })?.isDirectory()) throw new SettingError("serverBuild", folder);

  const file = `the path of a file inside ${serverBuild}, relative to it`;
  const executable = posix.normalize(text("executable", /^[^/]/, file).replaceAll("\\", "/"));
  if (executable.startsWith("../") || !statSync(join(serverBuild, executable), { throwIfNoEntry: false })?.isFile()) {
    throw new SettingError("executable", file);
  }

  const processesPerInstance = integer("processesPerInstance", 1, MOST_PROCESSES);
  const locations = text(
    "remoteLocations",
    /^[a-z0-9, -]*$/,
    "locations with commas between, as in us-east-1,eu-west-1",
  );
  return {
    serverBuild,
    executable,
    arguments: text("arguments", processesPerInstance > 1 ? /\{port\}/ : /^/, "a command line with {port} in it"),
    firstPort: integer("firstPort", LOWEST_PORT, HIGHEST_PORT + 1 - processesPerInstance),
    processesPerInstance,
    serverSdkVersion: text("serverSdkVersion", /^([5-9]|[1-9]\d)\.\d+\.\d+$/, "5.0.0 or later, for the player gateway"),
    instanceType: text("instanceType", /^[\w-]+\.[\w-]+$/, "an EC2 instance type, such as c6i.large"),
    remoteLocations: [...new Set(locations.split(/[, ]+/).filter(Boolean))],
    backendPrincipal: text("backendPrincipal", /^arn:|\.amazonaws\.com$/, "an ARN or a service's name"),
  };
}
