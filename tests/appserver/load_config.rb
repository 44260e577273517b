# Prints, as JSON, what Rails would read. Arguments: the folder of templates, and secrets.yml.
require "erb"
require "json"
require "yaml"

folder, secrets = ARGV
loaded = Dir.children(folder).grep(/\.erb\z/).to_h do |name|
  by_entrypoint = ERB.new(File.read(File.join(folder, name), encoding: "UTF-8")).result
  by_rails = ERB.new(by_entrypoint).result
  [name.delete_suffix(".erb"), YAML.safe_load(by_rails).fetch("production")]
end
loaded["secrets.yml"] = YAML.safe_load(File.read(secrets, encoding: "UTF-8")).fetch("production")
puts JSON.generate(loaded)
