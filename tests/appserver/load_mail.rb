# Prints, as JSON, what the initializer in the first argument gives to ActionMailer.
require "json"

Mailer = Struct.new(:delivery_method, :smtp_settings)
module ActionMailer
  Base = Mailer.new
end
module Rails
  Application = Struct.new(:config).new(Struct.new(:action_mailer).new(Mailer.new))
  def self.application = Application
end

eval File.read(ARGV.first, encoding: "UTF-8")
methods = [Rails.application.config.action_mailer, ActionMailer::Base].map { |mailer| mailer.delivery_method.inspect }
settings = ActionMailer::Base.smtp_settings.transform_values { |value| value.is_a?(Symbol) ? value.inspect : value }
puts JSON.generate(settings.merge(delivery_methods: methods))
